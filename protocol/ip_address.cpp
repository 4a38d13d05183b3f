#include "protocol/ip_address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "support/text.h"

namespace exec_server {

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  // inet_pton() would stop there and accept what came before.
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  IpAddress address;
  address.is_v6 = text.find(':') != std::string_view::npos;
  if (address.is_v6 && text.starts_with('[') && text.ends_with(']')) {
    text = text.substr(1, text.size() - 2);
  }
  const int family = address.is_v6 ? AF_INET6 : AF_INET;
  if (inet_pton(family, std::string(text).c_str(), address.bytes.data()) != 1) return std::nullopt;
  return address;
}

std::optional<IpAddress> IpAddress::from_sockaddr(const sockaddr& address) {
  IpAddress result;
  if (address.sa_family == AF_INET) {
    std::memcpy(result.bytes.data(), &reinterpret_cast<const sockaddr_in&>(address).sin_addr, 4);
  } else if (address.sa_family == AF_INET6) {
    result.is_v6 = true;
    std::memcpy(result.bytes.data(), &reinterpret_cast<const sockaddr_in6&>(address).sin6_addr, 16);
  } else {
    return std::nullopt;
  }
  return result;
}

std::string IpAddress::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_v6 ? AF_INET6 : AF_INET, bytes.data(), text.data(), text.size());
  return text.data();
}

IpAddress IpAddress::unmapped() const {
  constexpr std::array<std::uint8_t, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  if (!is_v6 || !std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes.begin())) {
    return *this;
  }
  return {.bytes = {bytes[12], bytes[13], bytes[14], bytes[15]}};
}

IpAddress IpAddress::network(unsigned prefix_length) const {
  IpAddress result = *this;
  for (std::uint8_t& byte : result.bytes) {
    const unsigned kept = std::min(prefix_length, 8U);
    byte &= static_cast<std::uint8_t>(0xff00U >> kept);
    prefix_length -= kept;
  }
  return result;
}

bool IpAddress::is_loopback() const {
  const IpAddress address = unmapped();
  if (!address.is_v6) return address.bytes[0] == 127;
  return std::memcmp(bytes.data(), &in6addr_loopback, bytes.size()) == 0;
}

std::optional<IpRange> IpRange::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto base = IpAddress::parse(text.substr(0, slash));
  if (!base) return std::nullopt;
  if (slash == std::string_view::npos) return IpRange{*base, base->bit_count()};

  const auto length = parse_unsigned(text.substr(slash + 1));
  if (!length || *length > base->bit_count()) return std::nullopt;
  const auto prefix_length = static_cast<unsigned>(*length);
  return IpRange{base->network(prefix_length), prefix_length};
}

bool IpRange::contains(const IpAddress& address) const {
  const IpAddress candidate = base.is_v6 ? address : address.unmapped();
  // Every request meets dozens of ranges, and the first byte rules out nearly all of them.
  if (prefix_length >= 8 && candidate.bytes[0] != base.bytes[0]) return false;
  return candidate.network(prefix_length) == base.network(prefix_length);
}

}  // namespace exec_server
