#include "client/session/server_connection.h"

#include <fmt/core.h>

namespace exec_server::client {
namespace {

// Nothing depends on the closing handshake, so a stalled server does not hold up our host.
constexpr auto kCloseTimeout = std::chrono::milliseconds(500);
constexpr std::size_t kMaxKeptReaderSize = 2 * kMiB;
constexpr std::size_t kMaxBacklog = 256 * kKiB;

}  // namespace

ServerConnection::ServerConnection(EventLoop& loop, const ServerTarget& target, Observer& observer)
    : loop_(loop), target_(target), observer_(observer), deadline_(loop, [this] {
        lose("it did not answer within " + format_duration(target_.connect_timeout));
        on_closed();
      }) {
  deadline_.start(target.connect_timeout);
  dialer_.emplace(loop, target.socket_path, target.url,
                  [this](Result<UniqueFd> socket) { after_dial(std::move(socket)); });
}

void ServerConnection::after_dial(Result<UniqueFd> socket) {
  if (!socket) return lose(socket.error().message);
  const auto token = target_.current_token();
  if (!token) return lose(token.error().message);
  auto wire = std::make_unique<Wire>(loop_, std::move(*socket));
  if (target_.tls) {
    ssl_st* session = target_.new_tls_session();
    if (session == nullptr) return lose("a TLS session cannot be set up");
    wire->start_tls(session);
  }
  Headers headers;
  if (!token->empty()) headers.push_back({"authorization", "Bearer " + *token});
  socket_.emplace(loop_, std::move(wire), static_cast<WebSocket::Observer&>(*this));
  socket_->connect(target_.url.authority(), target_.url.target(), headers);
}

bool ServerConnection::has_room() const { return socket_ && socket_->unsent() < kMaxBacklog; }

void ServerConnection::on_sent() {
  if (has_room()) observer_.on_room();
}

void ServerConnection::send(Buffer message) {
  if (socket_) socket_->send(std::move(message));
}

void ServerConnection::on_open() { send(write_initialize()); }

void ServerConnection::on_receiving(std::size_t /*size*/, std::size_t announced) {
  if (announced <= target_.max_message_size) return;
  lose(fmt::format("a message passes the client's limit of {}; stream large responses",
                   format_size(target_.max_message_size)),
       CloseCode::too_big);
}

void ServerConnection::on_message(Buffer& text) {
  const auto parsed = reader_.parse(text);
  if (!parsed) return lose("it sent a message that is not JSON: " + parsed.error().message);
  const JsonValue& message = **parsed;
  const JsonValue* error = message.find("error");
  if (error != nullptr && !message["id"].as_unsigned()) {
    // Some call will never be answered, and there is no telling which.
    return lose(read_error(*error).what());
  }
  if (state_ == State::opening) {
    take_initialize_reply(message);
  } else {
    observer_.on_message(message);
  }
  if (text.size() > kMaxKeptReaderSize) reader_.shrink();
}

void ServerConnection::take_initialize_reply(const JsonValue& message) {
  if (message["id"].as_unsigned() != kInitializeId) return;
  if (const JsonValue* error = message.find("error")) return lose(read_error(*error).what());
  const JsonValue* result = message.find("result");
  if (result == nullptr) return lose("its answer to `initialize` has no result");
  server_ = read_server_info(*result);
  state_ = State::ready;
  deadline_.cancel();
  send(write_initialized());
  observer_.on_ready(*this);
}

void ServerConnection::on_ended(const std::string& reason) { lose(reason); }

void ServerConnection::on_closed() {
  state_ = State::gone;
  deadline_.cancel();
  observer_.on_gone();
}

void ServerConnection::lose(const std::string& reason, CloseCode code) {
  if (state_ != State::opening && state_ != State::ready) return;
  const bool was_ready = is_ready();
  start_closing(code, reason);
  const char* what = was_ready ? "lost the connection to" : "cannot connect to";
  observer_.on_lost(
      *this, {was_ready ? ErrorKind::disconnected : ErrorKind::unavailable,
              fmt::format("{} the server at {}: {}", what, target_.name, reason), was_ready});
}

void ServerConnection::close() {
  if (state_ == State::opening || is_ready()) start_closing(CloseCode::normal, "done");
}

void ServerConnection::start_closing(CloseCode code, std::string_view reason) {
  deadline_.start(is_ready() ? Duration(kCloseTimeout) : Duration::zero());
  state_ = State::closing;
  dialer_.reset();
  if (socket_) socket_->close(code, reason);
}

}  // namespace exec_server::client
