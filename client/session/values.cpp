#include "exec_server/client.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

// In the order of the enumeration.
constexpr std::array<std::string_view, 20> kKindNames = {
    "unknown",   "timeout",         "dns",           "connect",     "tls",
    "proxy",     "protocol",        "truncated",     "decode",      "too_many_redirects",
    "too_large", "overloaded",      "cancelled",     "denied",      "replay_miss",
    "shutdown",  "invalid_request", "configuration", "unavailable", "disconnected"};

}  // namespace

std::optional<std::string> Response::header(std::string_view name) const {
  for (const Header& candidate : headers) {
    if (equals_ignoring_case(candidate.name, name)) return candidate.value;
  }
  return std::nullopt;
}

Error::Error(ErrorKind kind, std::string message, bool sent)
    : Error(std::string(kKindNames.at(static_cast<std::size_t>(kind))), std::move(message), sent,
            std::nullopt) {}

Error::Error(std::string kind_name, std::string message, bool sent,
             std::optional<std::chrono::milliseconds> retry_after)
    : kind_name_(std::move(kind_name)),
      message_(std::move(message)),
      sent_(sent),
      retry_after_(retry_after) {}

Error::Error(Error plain, std::string allow_flag, std::string cause) : Error(std::move(plain)) {
  cause_ = std::move(cause);
  allow_flag_ = std::move(allow_flag);
}

const char* Error::what() const noexcept { return message_.c_str(); }

ErrorKind Error::kind() const {
  const auto index =
      std::find(kKindNames.begin(), kKindNames.end(), kind_name_) - kKindNames.begin();
  return index < std::ssize(kKindNames) ? static_cast<ErrorKind>(index) : ErrorKind::unknown;
}

}  // namespace exec_server::client
