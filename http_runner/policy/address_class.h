#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "protocol/ip_address.h"

namespace exec_server::policy {

// From the least guarded to the most.
enum class AddressClass : std::uint8_t {
  global,    // on the public Internet
  special,   // loopback, private, CGNAT, multicast, reserved and the like
  metadata,  // link-local, or a cloud's metadata service
};

// An IPv4 address wrapped in IPv6 counts as the more guarded of the two.
AddressClass classify(const IpAddress& address);

// Whether `range` holds nothing but metadata addresses, and so was written with them in mind.
bool is_metadata_range(const IpRange& range);

// `address` and every other that a connection to it may end up at: IPv4 addresses that it wraps,
// and loopback for the unspecified address.
std::vector<IpAddress> destinations(const IpAddress& address);

// What a well-known or numeric name stands for, for when a proxy resolves names and we cannot.
// `name` is as in Subject.
std::optional<IpAddress> well_known_address(std::string_view name);

}  // namespace exec_server::policy
