#include "exec_server/transport/websocket_connection.h"

#include <fmt/core.h>

namespace exec_server {
namespace {

// Pings keep middleboxes awake. A missing pong proves nothing: the client may just be slow.
constexpr auto kPingInterval = std::chrono::seconds(30);

}  // namespace

WebSocketConnection::WebSocketConnection(Services& services, Connections& connections,
                                         std::shared_ptr<Account> account,
                                         std::unique_ptr<SocketClaim> claim,
                                         std::unique_ptr<Wire> wire, const std::string& key,
                                         const std::string& acp_id,
                                         std::optional<TimePoint> closes_at)
    : services_(services),
      connections_(connections),
      account_(std::move(account)),
      claim_(std::move(claim)),
      inbound_(account_->memory()),
      socket_(services.loop, std::move(wire), *this),
      outbox_(services.loop, *this, account_->memory()),
      ping_timer_(services.loop,
                  [this] {
                    socket_.ping();
                    ping_timer_.start(kPingInterval);
                  }),
      token_expiry_(services.loop, [this] { close_as_expired(); }),
      close_if_drained_(services.loop, [this] { close_if_drained(); }) {
  session_.emplace(services, *account_, Session::Mode::negotiated, [this] {
    if (connections_.is_draining()) close_if_drained_.schedule();
  });
  if (closes_at) token_expiry_.start_at(*closes_at);
  session_->set_acp_id(acp_id);
  Headers headers;
  if (!acp_id.empty()) headers.push_back({"acp-connection-id", acp_id});
  socket_.accept(key, headers);
}

void WebSocketConnection::on_open() { ping_timer_.start(kPingInterval); }

void WebSocketConnection::on_receiving(std::size_t size, std::size_t announced) {
  const std::size_t limit = services_.limits.max_message_size;
  if (announced > limit) {
    close(CloseCode::too_big,
          fmt::format("the message passes --max-message-size ({})", format_size(limit)));
  } else if (!try_hold_inbound(inbound_, size)) {
    close(CloseCode::try_again_later, account_->out_of_memory().message);
  }
}

void WebSocketConnection::on_message(Buffer& message) {
  inbound_.resize(0);
  session_->receive(message, outbox_);
  close_if_overflowing();
  if (connections_.is_draining()) close_if_drained_.schedule();
}

void WebSocketConnection::on_sent() {
  outbox_.on_sent();
  connections_.notice_progress();
}

void WebSocketConnection::on_ended(const std::string& reason) {
  services_.log.debug("a connection of {} ended: {}", account_->identity().name, reason);
  session_.reset();
  connections_.notice_progress();
}

void WebSocketConnection::close_if_drained() {
  if (session_ && session_->is_idle() && inbound_.amount() == 0) shut_down();
}

void WebSocketConnection::shut_down() {
  if (session_) session_->abort_all(shutting_down());
  close(CloseCode::going_away, shutting_down().message);
}

void WebSocketConnection::close_if_overflowing() {
  if (!outbox_.is_overflowing()) return;
  close(CloseCode::policy_violation,
        fmt::format("the client keeps sending but has left more than {} of answers unread",
                    format_size(outbox_.overflow_cap())));
}

void WebSocketConnection::close_as_expired() {
  const Failure expired{ErrorKind::denied, "the connection's token has expired"};
  if (session_) session_->abort_all(expired);
  close(CloseCode::policy_violation, expired.message);
}

void WebSocketConnection::close(CloseCode code, const std::string& reason) {
  if (!session_) return;
  if (code != CloseCode::going_away) {
    services_.log.warn("closing a connection of {}: {}", account_->identity().name, reason);
  }
  session_.reset();
  socket_.close(code, reason);
  connections_.notice_progress();
}

}  // namespace exec_server
