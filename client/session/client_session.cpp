#include "client/session/client_session.h"

#include <fmt/core.h>

#include "support/text.h"

namespace exec_server::client {
namespace {

// The server's own timeout error says more than ours, so it gets this long to arrive.
constexpr auto kTimeoutGrace = std::chrono::milliseconds(500);
constexpr std::size_t kMaxWindow = kGiB;
constexpr const char* kClosedMessage = "the client was closed";

Error broken_protocol(const std::string& cause) {
  return {ErrorKind::disconnected, "the server broke the protocol: " + cause};
}

}  // namespace

ClientSession::ClientSession(EventLoop& loop, ServerTarget target)
    : loop_(loop),
      target_(std::move(target)),
      send_waiting_(loop, [this] { send_waiting(); }),
      tidy_(loop, [this] { tidy(); }) {}

void ClientSession::connect(OnConnect observer) {
  on_connect_ = std::move(observer);
  if (current_ == nullptr) open_connection();
}

void ClientSession::open_connection() {
  current_ =
      &connections_.emplace_back(loop_, target_, static_cast<ServerConnection::Observer&>(*this));
}

CallId ClientSession::start(Request request, Delivery delivery, CallObserver& observer,
                            std::optional<StreamedBody> body) {
  const CallId id = ++last_id_;
  OpenCall& call = calls_[id];
  call.observer = &observer;
  call.delivery = delivery;
  call.request = std::move(request);
  call.request.window_bytes = std::clamp<std::size_t>(call.request.window_bytes, 1, kMaxWindow);
  call.started = Clock::now();
  if (call.request.timeout) {
    const Duration timeout = bounded(*call.request.timeout);
    call.deadline = std::make_unique<Timer>(loop_, [this, id, timeout] {
      abandon(id, {ErrorKind::timeout, "the request timed out after " + format_duration(timeout),
                   calls_.at(id).connection != nullptr});
    });
    call.deadline->start(timeout + kTimeoutGrace);
  }
  if (body || delivery == Delivery::upgraded || delivery == Delivery::tunnelled) {
    call.upload = std::make_unique<UploadQueue>(id, std::exchange(call.request.body, {}),
                                                body ? body->length : std::nullopt);
  }
  enqueue(id, call);
  return id;
}

CallId ClientSession::ask(std::string_view method, std::string_view params, OnAnswer on_answer) {
  const CallId id = ++last_id_;
  OpenCall& call = calls_[id];
  call.on_answer = std::move(on_answer);
  call.question = write_question(id, method, params);
  enqueue(id, call);
  return id;
}

void ClientSession::hand_over(CallId id, CallObserver& observer) {
  if (OpenCall* call = find(id)) call->observer = &observer;
}

void ClientSession::enqueue(CallId id, OpenCall& call) {
  if (!std::exchange(call.is_waiting, true)) waiting_.push_back(id);
  send_waiting_.schedule();
}

void ClientSession::send_waiting() {
  if (is_closed_) return end_calls_on(nullptr, {ErrorKind::cancelled, kClosedMessage, false});
  if (current_ == nullptr && !waiting_.empty()) open_connection();
  while (!waiting_.empty() && current_ != nullptr && current_->is_ready()) {
    const CallId id = waiting_.front();
    waiting_.pop_front();
    OpenCall* call = find(id);
    if (call == nullptr) continue;
    call->is_waiting = false;
    if (auto error = send_request(id, *call)) end(id, std::move(error));
    wake_writer(id);
  }
}

std::optional<Error> ClientSession::send_request(CallId id, OpenCall& call) {
  const ServerInfo& server = current_->server();
  const bool has_upload = call.upload && call.delivery == Delivery::streamed;
  if (has_upload) {
    const auto plan = call.upload->plan(server);
    if (!plan) return plan.error();
    if (auto error = hold_gathered(call)) return error;
    if (*plan == UploadQueue::Plan::gather) return std::nullopt;
    if (*plan == UploadQueue::Plan::send_whole) {
      call.request.body = std::exchange(call.upload, nullptr)->take_whole();
    }
  }
  std::optional<StreamedBody> body;
  if (call.upload) body = StreamedBody{call.upload->length()};
  auto message = call.on_answer ? std::move(call.question)
                                : write_request(id, call.request, call.delivery, server, body);
  if (!message) return message.error();
  std::string().swap(call.request.body);
  call.connection = current_;
  current_->send(std::move(*message));
  if (has_upload && call.upload) call.upload->open(*current_);
  return std::nullopt;
}

void ClientSession::consumed(CallId id, std::size_t bytes) {
  OpenCall* call = find(id);
  if (call == nullptr || call->connection == nullptr) return;
  call->unread -= bytes;
  call->uncredited += bytes;
  // In batches, which cannot stall a stream: the server still has the rest of the window.
  if (call->uncredited > call->request.window_bytes / 4 &&
      call->connection->server().supports("window")) {
    call->connection->send(write_credit(id, std::exchange(call->uncredited, 0)));
  }
}

void ClientSession::cancel(CallId id) {
  const OpenCall* call = find(id);
  if (call == nullptr) return;
  // The reference drops the connection on a notification that it does not know.
  if (call->observer != nullptr && call->connection != nullptr &&
      call->connection->server().supports("cancel")) {
    call->connection->send(write_cancel(id, call->delivery));
  }
  if (call->connection != current_) tidy_.schedule();
  calls_.erase(id);
}

void ClientSession::close(std::function<void()> on_closed) {
  is_closed_ = true;
  on_closed_ = std::move(on_closed);
  current_ = nullptr;
  for (ServerConnection& connection : connections_) {
    connection.close();
    end_calls_on(&connection, {ErrorKind::cancelled, kClosedMessage});
  }
  send_waiting_.schedule();
  tidy_.schedule();
}

void ClientSession::on_ready(ServerConnection& connection) {
  server_ = connection.server();
  if (on_connect_) on_connect_(std::nullopt);
  // At once, or a server that hangs up on every new session would be dialled for ever.
  send_waiting();
}

void ClientSession::on_message(const JsonValue& message) {
  const auto method = message["method"].as_text();
  if (!method) {
    const CallId id = message["id"].as_unsigned().value_or(kInitializeId);
    if (OpenCall* call = find(id)) take_reply(id, *call, message);
    return;
  }
  const JsonValue& params = message["params"];
  const CallId id =
      parse_unsigned(params["requestId"].as_text().value_or("")).value_or(kInitializeId);
  OpenCall* call = find(id);
  if (call == nullptr || call->observer == nullptr) return;
  if (*method == "http/request/bodyDelta") return take_delta(id, *call, params);
  if (*method != "http/request/uploadCredit" || !call->upload) return;
  call->upload->grant(params["bytes"].as_unsigned().value_or(0));
  wake_writer(id);
}

void ClientSession::take_reply(CallId id, OpenCall& call, const JsonValue& message) {
  if (const JsonValue* found = message.find("error")) {
    Error error = read_error(*found);
    // Behind a balancer, a new connection reaches a replica that is not draining.
    if (error.kind() == ErrorKind::shutdown && call.connection == current_) current_ = nullptr;
    return end(id, std::move(error));
  }
  const JsonValue* result = message.find("result");
  if (call.on_answer) {
    if (call.connection != current_) tidy_.schedule();
    return calls_.extract(id).mapped().on_answer(result);
  }
  if (result == nullptr) return abandon(id, broken_protocol("a reply has no result"));
  if (call.next_seq != 0) return abandon(id, broken_protocol("a call was answered twice"));
  auto reply = read_reply(*result);
  if (!reply) return abandon(id, broken_protocol(reply.error().message));
  call.next_seq = 1;
  const Delivery delivery = call.delivery;
  const int status = reply->head.status;
  call.gathered.reset();
  if (delivery == Delivery::tunnelled || (delivery == Delivery::upgraded && status == 101)) {
    call.upload->open(*call.connection);
  } else if (call.upload && status >= 300) {
    call.upload->drop();
  }
  call.observer->on_reply(std::move(*reply));
  if (delivery == Delivery::buffered) return end(id, std::nullopt);
  wake_writer(id);
}

void ClientSession::take_delta(CallId id, OpenCall& call, const JsonValue& params) {
  if (call.next_seq == 0) return abandon(id, broken_protocol("a delta came before the reply"));
  auto delta = read_delta(params);
  if (!delta) return abandon(id, broken_protocol(delta.error().message));
  if (delta->seq != call.next_seq) {
    return abandon(id, broken_protocol(fmt::format("a delta has `seq` {} where {} was due",
                                                   delta->seq, call.next_seq)));
  }
  ++call.next_seq;
  call.unread += delta->bytes.size();
  if (call.unread > std::max(kMaxUnread, call.request.window_bytes)) {
    return abandon(id, {ErrorKind::overloaded,
                        fmt::format("the reader is more than {} behind, and this server cannot be "
                                    "asked to wait",
                                    format_size(kMaxUnread))});
  }
  if (!delta->bytes.empty()) call.observer->on_data(std::move(delta->bytes));
  if (OpenCall* still = delta->is_eof ? find(id) : nullptr) still->observer->on_eof();
  if (delta->is_last) end(id, std::move(delta->error));
}

void ClientSession::on_lost(ServerConnection& connection, const Error& error) {
  if (&connection == current_) current_ = nullptr;
  if (on_connect_) on_connect_(error);
  // Calls that were not sent fail only if it was for them that this connection was opened.
  end_calls_on(error.kind() == ErrorKind::unavailable ? nullptr : &connection, error);
  on_room();  // for the uploads whose turn came after those that have just ended
}

// For a call that the server may still be working on.
void ClientSession::abandon(CallId id, const Error& error) {
  CallObserver& observer = *calls_.at(id).observer;
  cancel(id);
  observer.on_end(error);
}

void ClientSession::end(CallId id, std::optional<Error> error) {
  const auto node = calls_.extract(id);
  if (!node) return;
  const OpenCall& call = node.mapped();
  if (call.connection != current_) tidy_.schedule();
  if (call.on_answer) return call.on_answer(nullptr);
  // The reference reports a timeout like any other failure, so only the clock can tell.
  const bool is_vague =
      error && call.connection != nullptr && call.connection->server().extensions.empty() &&
      (error->kind() == ErrorKind::unknown || error->kind() == ErrorKind::truncated);
  if (is_vague && call.request.timeout &&
      Clock::now() - call.started >= bounded(*call.request.timeout)) {
    error = Error(ErrorKind::timeout, std::string("timed out: ") + error->what());
  }
  call.observer->on_end(std::move(error));
}

void ClientSession::end_calls_on(const ServerConnection* connection, const Error& error) {
  std::vector<CallId> ids;
  for (const auto& entry : calls_) {
    if (entry.second.connection == connection) ids.push_back(entry.first);
  }
  if (connection == nullptr) waiting_.clear();
  for (const CallId id : ids) {
    end(id, error);
  }
}

void ClientSession::tidy() {
  for (ServerConnection& connection : connections_) {
    const auto uses_it = [&](const auto& entry) { return entry.second.connection == &connection; };
    if (&connection != current_ && std::none_of(calls_.begin(), calls_.end(), uses_it)) {
      connection.close();
    }
  }
  connections_.remove_if([](const ServerConnection& connection) { return connection.is_gone(); });
  if (connections_.empty() && on_closed_) std::exchange(on_closed_, nullptr)();
}

ClientSession::OpenCall* ClientSession::find(CallId id) {
  const auto found = calls_.find(id);
  return found != calls_.end() ? &found->second : nullptr;
}

}  // namespace exec_server::client
