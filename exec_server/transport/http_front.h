#pragma once

#include "exec_server/transport/acp_endpoint.h"
#include "exec_server/transport/routing.h"

namespace exec_server {

// What every listener's connections share.
struct Doors {
  Services& services;
  Connections& connections;
  const Router& router;
  AcpEndpoint& acp;
  std::function<std::string()> metrics;
};

// An accepted socket, for as long as it speaks HTTP: passes each request to its door.
class HttpFront final : public Connection, HttpConnection::Handler {
 public:
  HttpFront(Doors& doors, std::unique_ptr<Wire> wire, bool is_loopback_tcp);

  // Answers at once, whatever the client may ask, and closes.
  void turn_away(const Failure& reason) { refuse(Refusal::from(reason)); }

  void begin_drain() override {}  // an idle socket stays, so that its next request gets a 503
  void shut_down() override;
  bool is_working() const override { return !http_.is_idle(); }

 private:
  void on_head(const IncomingRequest& request) override;
  void on_body(std::size_t size_so_far) override;
  void on_request(IncomingRequest& request) override;
  void on_malformed(const HttpRefusal& refusal) override;
  void on_sent() override;
  void on_closed() override { doors_.connections.remove(*this); }

  std::optional<Refusal> prepare(const IncomingRequest& request);
  Result<std::shared_ptr<Account>, Refusal> open_account(const IncomingRequest& request);
  std::optional<Refusal> check_body_size(std::uint64_t size) const;
  std::optional<Refusal> dispatch(IncomingRequest& request);
  void refuse(const Refusal& refusal);
  void forget_request();

  Doors& doors_;
  bool is_loopback_tcp_;
  std::unique_ptr<SocketClaim> claim_;
  HttpConnection http_;
  Responder responder_;
  Deferred leave_;

  // Of the current request.
  Admission admission_;
  std::shared_ptr<Account> account_;
  std::optional<Lease> body_memory_;
  std::unique_ptr<Exchange> exchange_;
};

}  // namespace exec_server
