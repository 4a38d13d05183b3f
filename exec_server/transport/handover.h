#pragma once

#include "exec_server/session/services.h"
#include "exec_server/transport/connections.h"
#include "net/http_request_parser.h"
#include "net/wire.h"

namespace exec_server {

// The requests of one /acp connection come over many sockets, so all of /acp is served by the first
// loop. A socket on another stays there, with its TLS, and this passes its bytes to and fro.
class Handover final : public Connection {
 public:
  // `head` has been read from `client` already. The first loop has the other end of `server`.
  Handover(Services& services, Connections& connections, std::unique_ptr<Wire> client,
           const IncomingRequest& head, UniqueFd server);

  void begin_drain() override {}
  void shut_down() override {}
  bool is_working() const override { return client_.wire->unsent() > 0 && !client_.is_closed; }

 private:
  struct End final : Wire::Observer {
    End(Handover& whole, std::unique_ptr<Wire> own, End& opposite)
        : owner(whole), wire(std::move(own)), other(opposite) {}

    void pass_on();
    void on_read(std::size_t /*count*/) override { pass_on(); }
    void on_sent() override;
    void on_closed(const std::string& reason) override;

    Handover& owner;
    std::unique_ptr<Wire> wire;
    End& other;
    bool is_closed = false;
  };

  Connections& connections_;
  Lease descriptors_;
  End client_;
  End server_;
};

}  // namespace exec_server
