#pragma once

#include "exec_server/transport/acp_endpoint.h"
#include "exec_server/transport/routing.h"

namespace exec_server {

struct AcceptedSocket {
  UniqueFd socket;
  std::unique_ptr<SocketClaim> claim;
  bool uses_tls = false;
  bool is_loopback_tcp = false;
  std::optional<Failure> refusal;  // if it is only to be told this
};

// What the connections of one loop share.
struct FrontServices {
  Services& services;
  Connections& connections;
  const Router& router;
  AcpEndpoint& acp;
  std::function<std::string()> metrics;
  // Gives a socket to the loop that serves /acp. Empty on that loop itself.
  std::function<void(AcceptedSocket)> to_acp_loop;
};

// An accepted socket, for as long as it speaks HTTP: passes each request to its entrance.
class HttpFront final : public Connection, HttpConnection::Handler {
 public:
  HttpFront(FrontServices& shared, std::unique_ptr<Wire> wire, std::unique_ptr<SocketClaim> claim,
            bool is_loopback_tcp);

  // Answers at once, whatever the client may ask, and closes.
  void turn_away(const Failure& reason) { refuse(Rejection::from(reason)); }

  void begin_drain() override {}  // an idle socket stays, so that its next request gets a 503
  void shut_down() override;
  bool is_working() const override { return !http_.is_idle(); }

 private:
  void on_head(const IncomingRequest& request) override;
  void on_body(std::size_t size_so_far) override;
  void on_request(IncomingRequest& request) override;
  void on_malformed(const MalformedRequest& refusal) override;
  void on_sent() override;
  void on_closed() override { shared_.connections.remove(*this); }

  std::optional<Rejection> prepare(const IncomingRequest& request);
  Result<std::shared_ptr<Account>, Rejection> open_account(const IncomingRequest& request);
  std::optional<Rejection> check_body_size(std::uint64_t size) const;
  std::optional<Rejection> dispatch(IncomingRequest& request);
  std::optional<Rejection> hand_over(const IncomingRequest& request);
  void refuse(const Rejection& refusal);
  void forget_request();

  FrontServices& shared_;
  bool is_loopback_tcp_;
  std::unique_ptr<SocketClaim> claim_;
  HttpConnection http_;
  Responder responder_;
  Deferred leave_;
  Timer token_expiry_;

  // Of the current request.
  Admission admission_;
  std::shared_ptr<Account> account_;
  std::optional<Lease> body_memory_;
  std::unique_ptr<Exchange> exchange_;
};

}  // namespace exec_server
