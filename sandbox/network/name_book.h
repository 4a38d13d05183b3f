#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "protocol/ip_address.h"

namespace exec_server::client {

// Answers DNS questions without looking anything up. Each name gets an address of its own, so a
// connection that says nothing of its host, as for ssh, still tells us which one it means.
class NameBook {
 public:
  // Later names share an address, and are known only by what TLS or HTTP says of them.
  static constexpr std::size_t kMaxNames = 65'000;

  // The DNS message that answers `query`, unless that deserves none.
  std::optional<std::string> answer(std::string_view query);

  // The host that a connection to `address` is for: the name that was given it, or else the
  // address itself. Empty for the shared address.
  std::string host_at(const IpAddress& address) const;

 private:
  IpAddress address_of(const std::string& name);

  std::deque<std::string> names_;
  std::unordered_map<std::string_view, std::size_t> numbers_;
};

}  // namespace exec_server::client
