#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

struct sockaddr;

namespace exec_server {

struct IpAddress {
  // The usual notation only: four decimal parts, or IPv6 with or without brackets.
  static std::optional<IpAddress> parse(std::string_view text);
  static std::optional<IpAddress> from_sockaddr(const sockaddr& address);

  std::string to_string() const;  // without brackets
  IpAddress unmapped() const;     // ::ffff:a.b.c.d as a.b.c.d; any other as it is
  bool is_loopback() const;       // 127.0.0.0/8, also IPv4-mapped, and ::1
  unsigned bit_count() const { return is_v6 ? 128 : 32; }
  IpAddress network(unsigned prefix_length) const;  // with the later bits cleared

  bool operator==(const IpAddress&) const = default;

  bool is_v6 = false;
  std::array<std::uint8_t, 16> bytes{};  // IPv4 uses the first four
};

struct IpRange {
  // "10.0.0.0/8", "fc00::/7", or one address. Bits beyond the prefix are dropped.
  static std::optional<IpRange> parse(std::string_view text);

  // An IPv4 range also holds the IPv4-mapped forms of its addresses.
  bool contains(const IpAddress& address) const;

  IpAddress base;
  unsigned prefix_length = 0;
};

}  // namespace exec_server
