#include "http_runner/policy/host_pattern.h"

#include <fmt/core.h>

#include "protocol/url_host.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr unsigned kMappedPrefixLength = 96;

std::optional<Error> take_pattern_scheme(std::string_view& text, HostPattern& pattern) {
  const std::size_t end = text.find("://");
  if (end == kNowhere) return std::nullopt;
  const std::string scheme = to_lower(text.substr(0, end));
  if (scheme != "http" && scheme != "https") return Error{"the scheme must be http or https"};
  pattern.scheme = scheme == "http" ? HostPattern::Scheme::http : HostPattern::Scheme::https;
  text.remove_prefix(end + 3);
  return std::nullopt;
}

std::optional<Error> take_pattern_port(std::string_view& text, HostPattern& pattern) {
  const std::size_t colon = text.rfind(':');
  if (colon == kNowhere || text.find_first_of("]/", colon) != kNowhere) return std::nullopt;
  const std::string_view port = text.substr(colon + 1);
  const bool ends_bare_ipv6 =
      text.find(':') != colon && text.find_first_of("]/") == kNowhere && port != "*";
  if (ends_bare_ipv6) return std::nullopt;
  text = text.substr(0, colon);
  if (port == "*") {
    pattern.has_any_port = true;
    return std::nullopt;
  }
  const auto number = parse_unsigned(port);
  if (!number || *number == 0 || *number > 65535) {
    return Error{"the port must be a number from 1 to 65535, or *"};
  }
  pattern.port = static_cast<std::uint16_t>(*number);
  return std::nullopt;
}

Error misplaced_path() {
  return Error{"a host pattern has no path or query; put path prefixes in `paths`"};
}

std::optional<Error> set_range(HostPattern& pattern, const IpAddress& address,
                               std::optional<std::string_view> length_text) {
  const auto length = length_text ? parse_unsigned(*length_text) : address.bit_count();
  if (!length) return misplaced_path();
  if (*length > address.bit_count()) {
    return Error{fmt::format("the prefix length must be from 0 to {}", address.bit_count())};
  }
  IpRange range{address, static_cast<unsigned>(*length)};
  if (const IpAddress network = address.network(range.prefix_length); network != address) {
    return Error{fmt::format("the address has bits set after the prefix; the range is {}/{}",
                             network.to_string(), *length)};
  }
  if (const IpAddress inner = address.unmapped(); inner != address) {
    range = {inner, range.prefix_length - kMappedPrefixLength};
  }
  pattern.kind = HostPattern::Kind::range;
  pattern.range = range;
  return std::nullopt;
}

std::optional<Error> set_name(HostPattern& pattern, std::string_view name) {
  if (name.starts_with('.')) {
    return Error{"write *.NAME for the subdomains of a name, or **.NAME to include the name"};
  }
  if (name.find("..") != kNowhere) return Error{"the name has an empty label"};
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != kNowhere) {
    return Error{"a name holds only letters, digits, dots, hyphens and underscores"};
  }
  pattern.name = name;
  return std::nullopt;
}

// Normalising can bring out further dots (U+FF0E, %2e), and two of them make a name of an address.
Result<Host> parse_undotted_host(std::string_view text) {
  auto host = parse_host(without_trailing_dots(text));
  if (host && host->text.ends_with('.')) return parse_host(without_trailing_dots(host->text));
  return host;
}

std::optional<Error> set_pattern_host(HostPattern& pattern, std::string_view text) {
  if (text == "*") return std::nullopt;
  pattern.kind = HostPattern::Kind::name;
  if (text.starts_with("*.") || text.starts_with("**.")) {
    pattern.kind =
        text[1] == '*' ? HostPattern::Kind::name_and_subdomains : HostPattern::Kind::subdomains;
    text.remove_prefix(text.find('.') + 1);
  }
  std::optional<std::string_view> length;
  if (const std::size_t slash = text.find('/'); slash != kNowhere) {
    length = text.substr(slash + 1);
    text = text.substr(0, slash);
  }
  if (text.find('*') != kNowhere) {
    if (length) return misplaced_path();
    return Error{"a wildcard is *, *.NAME or **.NAME; for addresses, write a range: 10.0.0.0/8"};
  }
  const bool is_bare_ipv6 = !text.starts_with('[') && text.find(':') != text.rfind(':');
  const auto host =
      is_bare_ipv6 ? parse_host(fmt::format("[{}]", text)) : parse_undotted_host(text);
  if (length && (host ? host->kind == HostKind::domain : !parse_unsigned(*length))) {
    return misplaced_path();
  }
  if (!host) return host.error();
  const auto address = IpAddress::parse(host->text);
  if (!address) return set_name(pattern, host->text);
  if (pattern.kind != HostPattern::Kind::name) return Error{"an address has no subdomains"};
  return set_range(pattern, *address, length);
}

std::string host_text(const HostPattern& pattern) {
  if (pattern.kind == HostPattern::Kind::any) return "*";
  if (pattern.kind == HostPattern::Kind::name) return pattern.name;
  if (pattern.kind == HostPattern::Kind::subdomains) return "*." + pattern.name;
  if (pattern.kind == HostPattern::Kind::name_and_subdomains) return "**." + pattern.name;
  const IpRange& range = pattern.range;
  std::string text = range.base.to_string();
  if (range.base.is_v6) text = fmt::format("[{}]", text);
  if (range.prefix_length < range.base.bit_count()) text += fmt::format("/{}", range.prefix_length);
  return text;
}

// Whether `outer` covers some of the names of `inner`, whose own name is no shorter.
bool reaches_down_to(const HostPattern& outer, const HostPattern& inner) {
  using Kind = HostPattern::Kind;
  if (outer.name != inner.name) {
    return outer.kind != Kind::name && inner.name.ends_with("." + outer.name);
  }
  return outer.kind == inner.kind || outer.kind == Kind::name_and_subdomains;
}

}  // namespace

Result<HostPattern> HostPattern::parse(std::string_view text) {
  text = trim(text);
  if (text.find('@') != kNowhere) return Error{"a host pattern has no user name or password"};
  if (text.find_first_of(", ") != kNowhere) {
    return Error{R"(write each host as an item of its own: ["a.example", "b.example"])"};
  }
  HostPattern pattern;
  if (auto error = take_pattern_scheme(text, pattern)) return *error;
  if (text.find_first_of("?#") != kNowhere) return misplaced_path();
  if (text.ends_with('/')) text.remove_suffix(1);
  if (auto error = take_pattern_port(text, pattern)) return *error;
  if (auto error = set_pattern_host(pattern, text)) return *error;
  return pattern;
}

std::string HostPattern::to_string() const {
  std::string text;
  if (scheme != Scheme::either) text = scheme == Scheme::http ? "http://" : "https://";
  text += host_text(*this);
  if (port) text += fmt::format(":{}", *port);
  if (has_any_port) text += ":*";
  return text;
}

bool HostPattern::shares_a_host_with(const HostPattern& other) const {
  if (kind == Kind::any || other.kind == Kind::any) return true;
  if (kind == Kind::range || other.kind == Kind::range) {
    return kind == other.kind &&
           (range.contains(other.range.base) || other.range.contains(range.base));
  }
  return reaches_down_to(*this, other) || reaches_down_to(other, *this);
}

std::string_view without_trailing_dots(std::string_view host) {
  return host.substr(0, host.find_last_not_of('.') + 1);
}

}  // namespace exec_server::policy
