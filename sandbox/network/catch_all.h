#pragma once

#include <cstdint>

#include "support/file.h"

namespace exec_server::client {

// The gateway's transparent listener has this port.
constexpr std::uint16_t kCatchAllPort = 1;

// Has nftables give that listener this namespace's TCP connections to any port but that of DNS.
// Empty if the kernel cannot. Closing the result waits for the kernel, so it is best kept.
UniqueFd catch_all_ports();

}  // namespace exec_server::client
