#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/result.h"

namespace exec_server {

enum class HostKind : std::uint8_t { domain, ipv4, ipv6 };

// An http or https URL in the canonical ASCII form of the WHATWG URL Standard, less its fragment.
struct Url {
  std::string_view scheme() const { return is_https ? "https" : "http"; }
  std::uint16_t default_port() const { return is_https ? 443 : 80; }
  bool same_origin(const Url& other) const {
    return is_https == other.is_https && port == other.port && host == other.host;
  }
  bool is_loopback() const;  // by its host's text
  const std::string& path_as_sent() const { return written_path.empty() ? path : written_path; }
  // `text` is what this was parsed from.
  void keep_path_as_written(std::string_view text);

  // None of these holds the userinfo.
  std::string authority() const;      // host, and port unless it is the default
  std::string origin() const;         // scheme://authority
  std::string target() const;         // path as sent and query, as in a request line
  std::string without_query() const;  // origin and path: the form for errors and logs
  std::string to_string() const;      // origin, path and query

  bool operator==(const Url&) const = default;

  bool is_https = false;
  HostKind host_kind = HostKind::domain;
  std::uint16_t port = 80;  // always set, also when it is the default
  std::string username;     // percent-encoded, like the password
  std::string password;
  std::string host;  // an IPv6 address has its brackets
  std::string path = "/";
  std::optional<std::string> query;  // without the "?"
  std::string written_path;          // if that is to be sent, and differs
};

struct UrlError {
  std::string message;       // the cause; it never quotes the input
  std::string other_scheme;  // set, in lower case, when the cause is the scheme
};

// `base` resolves a relative reference, such as a Location header.
Result<Url, UrlError> parse_url(std::string_view text, const Url* base = nullptr);

// Escapes every byte but letters, digits and those in `kept`.
std::string percent_encode(std::string_view text, std::string_view kept);

// An invalid escape stays as it is.
std::string percent_decode(std::string_view text);
std::string form_decode(std::string_view text);  // also takes a plus for a space

}  // namespace exec_server
