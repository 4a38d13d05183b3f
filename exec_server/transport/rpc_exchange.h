#pragma once

#include "exec_server/session/session.h"
#include "exec_server/transport/responder.h"

namespace exec_server {

// One POST to /rpc: a session that lasts for one call or one batch.
class RpcExchange final : public Exchange, Outlet {
 public:
  RpcExchange(Services& services, std::shared_ptr<Account> account, Responder& responder,
              Buffer& body);

  void on_sent() override { outbox_.on_sent(); }
  void shut_down() override;

 private:
  enum class Shape : std::uint8_t { single, batch, events };

  void write(Buffer message) override;
  std::size_t unsent() const override;

  void start(Services& services, const JsonValue& value);
  void finish_if_done();

  std::shared_ptr<Account> account_;
  Responder& responder_;
  Shape shape_ = Shape::single;
  Buffer answer_;  // unless it goes as events
  Lease answer_memory_;
  bool has_finished_ = false;
  Outbox outbox_;
  Deferred finish_if_done_;
  std::optional<Session> session_;
};

}  // namespace exec_server
