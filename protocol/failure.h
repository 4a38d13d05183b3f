#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace exec_server {

enum class ErrorKind : std::uint8_t {
  timeout,
  dns,
  connect,
  tls,
  proxy,
  protocol,
  truncated,
  decode,
  too_many_redirects,
  too_large,
  overloaded,
  cancelled,
  denied,
  replay_miss,
  shutdown,
};

// As they go on the wire, in the order of the enumeration.
constexpr std::array<std::string_view, 15> kErrorKindNames = {
    "timeout",   "dns",         "connect",
    "tls",       "proxy",       "protocol",
    "truncated", "decode",      "too_many_redirects",
    "too_large", "overloaded",  "cancelled",
    "denied",    "replay_miss", "shutdown"};

// Names the kind on an HTTP response that we made ourselves.
constexpr const char* kErrorKindHeader = "exec-server-error-kind";

// Beside it, on a refusal that is in a protocol's own words: the cause in ours.
constexpr const char* kRefusalHeader = "exec-server-refusal";

constexpr std::string_view to_string(ErrorKind kind) {
  return kErrorKindNames.at(static_cast<std::size_t>(kind));
}

constexpr std::optional<ErrorKind> parse_error_kind(std::string_view name) {
  for (std::size_t i = 0; i < kErrorKindNames.size(); ++i) {
    if (kErrorKindNames[i] == name) return static_cast<ErrorKind>(i);
  }
  return std::nullopt;
}

// Why a fetch failed.
struct Failure {
  ErrorKind kind = ErrorKind::protocol;
  // The cause, to follow "http/request failed: ". Never a query, userinfo or header value.
  std::string message;
  // The request itself was wrong: the reply is -32602, with `message` as its whole text.
  bool is_invalid_params = false;
  std::optional<std::uint64_t> retry_after_ms;
  std::string allow_flag;  // the flag that would lift a denial, if one would
  std::string_view cause;  // finer than the kind: the param that ran out, or "certificate"
};

}  // namespace exec_server
