#include "client/session/client_session.h"

// The part of the session that sends a body, or raw bytes, after their request.
namespace exec_server::client {

bool ClientSession::upload(CallId id, std::string_view bytes) {
  OpenCall* call = find(id);
  if (call == nullptr || !call->upload) return true;
  call->upload->append(bytes);
  if (call->connection == nullptr) enqueue(id, *call);
  await_room(id, *call);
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

void ClientSession::await_room(CallId id, OpenCall& call) {
  if (call.upload->waits_for_room() && !std::exchange(call.is_awaiting_room, true))
    awaiting_room_.push_back(id);
}

void ClientSession::on_room() {
  while (!awaiting_room_.empty()) {
    const CallId id = awaiting_room_.front();
    OpenCall* call = find(id);
    if (call != nullptr && !call->connection->has_room()) return;
    awaiting_room_.pop_front();
    if (call == nullptr) continue;
    call->is_awaiting_room = false;
    call->upload->flush();
    wake_writer(id);
  }
}

void ClientSession::wake_writer(CallId id) {
  OpenCall* call = find(id);
  if (call == nullptr || !call->upload) return;
  await_room(id, *call);
  if (!call->is_writer_waiting || !call->upload->wants_more()) return;
  call->is_writer_waiting = false;
  call->observer->on_writable();
}

}  // namespace exec_server::client
