#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/ip_address.h"
#include "support/result.h"

namespace exec_server::policy {

// `[scheme://]host[:port|:*]`, where the host is a name, a wildcard, an address or a CIDR range.
struct HostPattern {
  enum class Kind : std::uint8_t {
    any,                  // *
    name,                 // example.com
    subdomains,           // *.example.com
    name_and_subdomains,  // **.example.com
    range,                // 10.0.0.0/8, or one address
  };
  enum class Scheme : std::uint8_t { either, http, https };

  static Result<HostPattern> parse(std::string_view text);

  // The canonical spelling, which parses to an equal pattern.
  std::string to_string() const;
  // Whether some host fits both, whatever their schemes and ports.
  bool shares_a_host_with(const HostPattern& other) const;

  Kind kind = Kind::any;
  Scheme scheme = Scheme::either;
  std::string name;
  IpRange range;  // an IPv4-mapped one has become IPv4
  std::optional<std::uint16_t> port;
  bool has_any_port = false;
};

// Names are compared without their trailing dots.
std::string_view without_trailing_dots(std::string_view host);

}  // namespace exec_server::policy
