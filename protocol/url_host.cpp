#include "protocol/url_host.h"

#include <fmt/compile.h>
#include <idn2.h>

#include <charconv>
#include <limits>
#include <memory>

#include "protocol/ip_address.h"
#include "support/text.h"

namespace exec_server {
namespace {

// Far more than DNS can carry. It bounds libidn2's work, which grows faster than its input.
constexpr std::size_t kMaxInternationalHostSize = 2048;

bool is_forbidden_in_domain(char c) {
  if ((c >= 'a' && c <= 'z') || is_digit(c) || c == '.' || c == '-') return false;
  return static_cast<unsigned char>(c) <= ' ' ||
         std::string_view("#%/:<>?@[\\]^|\x7F").find(c) != std::string_view::npos;
}

Result<Host> parse_ipv6(std::string_view text) {
  const auto address = IpAddress::parse(text);
  if (!address) return Error{"invalid IPv6 address"};
  const auto& bytes = address->bytes;
  // inet_ntop() would write some addresses with a dotted tail, which a URL never has.
  const auto piece = [&](std::size_t i) { return bytes.at(2 * i) * 256U + bytes.at(2 * i + 1); };
  std::size_t gap_start = 8;
  std::size_t gap_size = 1;
  for (std::size_t i = 0, zeros = 0; i < 8; ++i) {
    zeros = piece(i) == 0 ? zeros + 1 : 0;
    if (zeros <= gap_size) continue;
    gap_size = zeros;
    gap_start = i + 1 - zeros;
  }
  std::string host = "[";
  for (std::size_t i = 0; i < 8; ++i) {
    if (i == gap_start) {
      host += i == 0 ? "::" : ":";
      i += gap_size - 1;
    } else {
      host += fmt::format("{:x}{}", piece(i), i < 7 ? ":" : "");
    }
  }
  return Host{HostKind::ipv6, host + ']'};
}

// Decimal, octal or hexadecimal. One that overflows is still a number, and comes back too large.
std::optional<std::uint64_t> parse_ipv4_number(std::string_view text) {
  int base = 10;
  if (text.starts_with("0x")) {
    text.remove_prefix(2);
    if (text.empty()) return 0;
    base = 16;
  } else if (text.starts_with('0')) {
    base = 8;
  }
  std::uint64_t number = std::numeric_limits<std::uint64_t>::max();
  const char* end = text.data() + text.size();
  if (text.empty() || std::from_chars(text.data(), end, number, base).ptr != end) {
    return std::nullopt;
  }
  return number;
}

bool ends_in_number(std::string_view domain) {
  const std::string_view last = domain.substr(domain.rfind('.') + 1);
  if (last.empty() || !is_digit(last.front())) return false;
  return std::all_of(last.begin(), last.end(), is_digit) || parse_ipv4_number(last).has_value();
}

Result<Host> parse_ipv4(std::string_view text) {
  std::uint64_t address = 0;
  for (unsigned bits_left = 32;; bits_left -= 8) {
    const std::size_t dot = text.find('.');
    const bool is_last = dot == std::string_view::npos;
    // The last part fills all the bytes that are left.
    const unsigned width = is_last ? bits_left : 8;
    const auto number = parse_ipv4_number(text.substr(0, dot));
    if (bits_left == 0 || !number || *number >> width != 0) return Error{"invalid IPv4 address"};
    address = address << width | *number;
    if (is_last) break;
    text.remove_prefix(dot + 1);
  }
  return Host{HostKind::ipv4,
              fmt::format(FMT_COMPILE("{}.{}.{}.{}"), address >> 24U, address >> 16U & 255U,
                          address >> 8U & 255U, address & 255U)};
}

// ASCII labels bypass libidn2, which refuses some that the standard and DNS allow ("r3---sn").
Result<std::string> international_to_ascii(std::string_view domain) {
  const auto failure = [](std::string_view cause) {
    return Error{fmt::format("invalid international domain name: {}", cause)};
  };
  if (domain.size() > kMaxInternationalHostSize) return failure("it is too long");
  if (!is_utf8(domain)) return failure("it is not UTF-8");
  if (domain.find('\0') != std::string_view::npos) return failure("it holds a NUL");
  std::string ascii;
  while (true) {
    const std::size_t dot = domain.find('.');
    const std::string label(domain.substr(0, dot));
    if (is_ascii(label)) {
      ascii += label;
    } else {
      char* converted = nullptr;
      const int status =
          idn2_to_ascii_8z(label.c_str(), &converted, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
      const std::unique_ptr<char, decltype(&idn2_free)> owner(converted, idn2_free);
      if (status != IDN2_OK) return failure(idn2_strerror(status));
      ascii += converted;
    }
    if (dot == std::string_view::npos) return ascii;
    ascii += '.';
    domain.remove_prefix(dot + 1);
  }
}

}  // namespace

Result<Host> parse_host(std::string_view text) {
  if (text.starts_with('[')) return parse_ipv6(text);
  std::string domain = percent_decode(text);
  if (!is_ascii(domain)) {
    auto ascii = international_to_ascii(domain);
    if (!ascii) return ascii.error();
    domain = std::move(*ascii);
  }
  if (domain.empty()) return Error{"empty host"};
  for (char& c : domain) {
    c = to_lower(c);
    if (is_forbidden_in_domain(c)) return Error{"invalid character in the host"};
  }
  std::string_view undotted = domain;
  if (undotted.ends_with('.')) undotted.remove_suffix(1);
  if (ends_in_number(undotted)) return parse_ipv4(undotted);
  return Host{HostKind::domain, std::move(domain)};
}

bool is_localhost(std::string_view name) {
  return name == "localhost" || name.ends_with(".localhost");
}

}  // namespace exec_server
