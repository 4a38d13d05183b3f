#pragma once

#include "support/file.h"

namespace exec_server::client {

// The sandbox has two network namespaces, joined by a veth pair. The command lives `inside`, with
// every port to itself. Its default route leads to the `gateway`, which takes every IPv4 address
// for its own, has no way on, and holds only sockets that `run` serves.
enum class NetworkSide { inside, gateway };

// From the range that RFC 7335 sets aside for links that never leave a host.
constexpr const char* kGatewayAddress = "192.0.0.1";
constexpr const char* kInsideAddress = "192.0.0.2";

// Makes that network. It lives in the init.
class SandboxLinks {
 public:
  // The present namespace becomes the gateway, and this process moves inside. Throws ConfigError.
  SandboxLinks();

  // A non-blocking socket, or an errno. A raw socket is one for TCP.
  Result<UniqueFd, int> make_socket(NetworkSide side, int domain, int type) const;
  bool catches_all_ports() const { return static_cast<bool>(catcher_); }

 private:
  UniqueFd gateway_;
  UniqueFd inside_;
  UniqueFd catcher_;
};

}  // namespace exec_server::client
