#pragma once

#include "exec_server/session/session.h"
#include "exec_server/transport/connections.h"
#include "net/websocket.h"

namespace exec_server {

// A session over a WebSocket.
class WebSocketConnection final : public Connection, WebSocket::Observer, Outlet {
 public:
  // `key` is the Sec-WebSocket-Key of an upgrade request that has passed every check.
  // `acp_id` is empty unless the request was for /acp.
  WebSocketConnection(Services& services, Connections& connections,
                      std::shared_ptr<Account> account, std::unique_ptr<SocketClaim> claim,
                      std::unique_ptr<Wire> wire, const std::string& key, const std::string& acp_id,
                      std::optional<TimePoint> closes_at);

  void begin_drain() override { close_if_drained_.schedule(); }
  void shut_down() override;
  bool is_working() const override { return session_.has_value() || unsent() > 0; }

 private:
  void on_open() override;
  void on_receiving(std::size_t size, std::size_t announced) override;
  void on_message(Buffer& message) override;
  void on_ping() override { close_if_overflowing(); }
  void on_sent() override;
  void on_ended(const std::string& reason) override;
  void on_closed() override { connections_.remove(*this); }

  void write(Buffer message) override { socket_.send(std::move(message)); }
  std::size_t unsent() const override { return socket_.unsent(); }

  void close_if_drained();
  void close_if_overflowing();
  void close_as_expired();
  void close(CloseCode code, const std::string& reason);

  Services& services_;
  Connections& connections_;
  std::shared_ptr<Account> account_;
  std::unique_ptr<SocketClaim> claim_;
  Lease inbound_;
  WebSocket socket_;
  Outbox outbox_;
  Timer ping_timer_;
  Timer token_expiry_;
  Deferred close_if_drained_;
  std::optional<Session> session_;  // gone as soon as the conversation has ended
};

}  // namespace exec_server
