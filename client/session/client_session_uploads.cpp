#include "client/session/client_session.h"

// The part of the session that sends a body, or raw bytes, after their request.
namespace exec_server::client {

CallId ClientSession::start_upload(Request request, std::optional<std::uint64_t> length,
                                   CallObserver& observer) {
  std::string first_bytes = std::exchange(request.body, {});
  const CallId id = start(std::move(request), Delivery::streamed, observer);
  calls_.at(id).upload = std::make_unique<UploadQueue>(id, std::move(first_bytes), length);
  return id;
}

bool ClientSession::upload(CallId id, std::string_view bytes) {
  OpenCall* call = find(id);
  if (call == nullptr || !call->upload) return true;
  call->upload->append(bytes);
  if (call->connection == nullptr) enqueue(id, *call);
  call->is_writer_waiting = !call->upload->wants_more();
  return !call->is_writer_waiting;
}

void ClientSession::end_upload(CallId id) {
  OpenCall* call = find(id);
  if (call == nullptr || !call->upload) return;
  call->upload->end();
  call->is_writer_waiting = false;
  if (call->connection == nullptr) enqueue(id, *call);
}

std::optional<Error> ClientSession::hold_gathered(OpenCall& call) {
  if (current_->server().supports("upload")) return std::nullopt;
  if (!call.gathered) call.gathered.emplace(gathered_);
  call.gathered->resize(call.upload->length().value_or(call.upload->size()));
  // One body alone is always let through, for a server whose limit is above ours.
  if (gathered_.used() <= std::max(kMaxGathered, call.gathered->amount())) return std::nullopt;
  return Error(
      ErrorKind::overloaded,
      "this server takes only whole bodies, and those under way pass the client's limit of " +
          format_size(kMaxGathered),
      false);
}

void ClientSession::open_upload(OpenCall& call) {
  call.upload->open(call.connection->server(), [connection = call.connection](Buffer message) {
    connection->send(std::move(message));
  });
}

void ClientSession::wake_writer(CallId id) {
  OpenCall* call = find(id);
  if (call == nullptr || !call->is_writer_waiting || !call->upload->wants_more()) return;
  call->is_writer_waiting = false;
  call->observer->on_writable();
}

}  // namespace exec_server::client
