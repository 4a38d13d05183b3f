#pragma once

#include "exec_server/transport/acp_connection.h"

namespace exec_server {

// The Agent Client Protocol's Streamable HTTP transport: what POST, GET and DELETE mean at /acp.
// A method that returns a refusal has not responded.
class AcpEndpoint {
 public:
  AcpEndpoint(Services& services, Connections& connections)
      : services_(services), connections_(connections) {}

  static bool names_connection(const IncomingRequest& request);
  Result<AcpConnection*, Rejection> find(const IncomingRequest& request, const Identity& identity);

  std::optional<Rejection> post(IncomingRequest& request, const std::shared_ptr<Account>& account,
                                Responder& responder);
  Result<std::unique_ptr<Exchange>, Rejection> get(const IncomingRequest& request,
                                                   const Identity& identity, Responder& responder);
  std::optional<Rejection> remove(const IncomingRequest& request, const Identity& identity,
                                  Responder& responder);

 private:
  std::optional<Rejection> open(const Message& message, const std::shared_ptr<Account>& account,
                                Responder& responder);

  Services& services_;
  Connections& connections_;
  AcpConnection::Directory directory_;
};

}  // namespace exec_server
