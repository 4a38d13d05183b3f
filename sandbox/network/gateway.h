#pragma once

#include <set>

#include "door/door.h"
#include "net/port_relay.h"
#include "sandbox/network/knock_watch.h"
#include "sandbox/network/name_server.h"
#include "sandbox/sandbox.h"

namespace exec_server::client {

struct SandboxPorts {
  bool operator==(const SandboxPorts&) const = default;

  std::set<std::uint16_t> caught{80, 443};     // where the kernel cannot catch them all
  std::set<std::uint16_t> caught_on_loopback;  // unless forwarded or published
  std::set<std::uint16_t> forwarded;
  std::set<std::uint16_t> published;
};

// All that `run` serves on the sandbox's network: names, the door, and relayed ports.
class SandboxGateway {
 public:
  // A connection was refused because its port is not caught.
  using OnMissed = std::function<void(const std::string& host, std::uint16_t port)>;

  // The door must take no connection once this has gone. Throws ConfigError.
  SandboxGateway(EventLoop& loop, Sandbox& sandbox, Door& door, CertificateAuthority& authority,
                 const SandboxPorts& ports, OnMissed on_missed);

  // A listening socket on a free port of the sandbox's loopback.
  UniqueFd listen_inside();

  // For after the command's end. False while relayed bytes of its are still on their way.
  bool has_settled();

 private:
  // Where a socket goes. The host's own network is neither side of the sandbox's.
  using Place = std::optional<NetworkSide>;

  Result<UniqueFd, int> try_bind(Place place, int type, const TcpEndpoint& endpoint);
  UniqueFd bind(Place place, int type, const TcpEndpoint& endpoint);
  std::vector<UniqueFd> listen_on_localhost(Place place, std::uint16_t port);

  Sandbox& sandbox_;
  NameBook names_;
  std::list<UdpNameServer> udp_name_servers_;
  std::optional<TcpNameServer> tcp_name_server_;
  std::optional<KnockWatch> knocks_;
  PortRelay relay_;
};

}  // namespace exec_server::client
