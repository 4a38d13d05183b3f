#include "exec_server/client.h"
#include "protocol/failure.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

constexpr std::array<std::pair<ErrorKind, std::string_view>, 19> kKindNames = {{
    {ErrorKind::timeout, to_string(exec_server::ErrorKind::timeout)},
    {ErrorKind::dns, to_string(exec_server::ErrorKind::dns)},
    {ErrorKind::connect, to_string(exec_server::ErrorKind::connect)},
    {ErrorKind::tls, to_string(exec_server::ErrorKind::tls)},
    {ErrorKind::proxy, to_string(exec_server::ErrorKind::proxy)},
    {ErrorKind::protocol, to_string(exec_server::ErrorKind::protocol)},
    {ErrorKind::truncated, to_string(exec_server::ErrorKind::truncated)},
    {ErrorKind::decode, to_string(exec_server::ErrorKind::decode)},
    {ErrorKind::too_many_redirects, to_string(exec_server::ErrorKind::too_many_redirects)},
    {ErrorKind::too_large, to_string(exec_server::ErrorKind::too_large)},
    {ErrorKind::overloaded, to_string(exec_server::ErrorKind::overloaded)},
    {ErrorKind::cancelled, to_string(exec_server::ErrorKind::cancelled)},
    {ErrorKind::denied, to_string(exec_server::ErrorKind::denied)},
    {ErrorKind::replay_miss, to_string(exec_server::ErrorKind::replay_miss)},
    {ErrorKind::shutdown, to_string(exec_server::ErrorKind::shutdown)},
    {ErrorKind::invalid_request, "invalid_request"},
    {ErrorKind::configuration, "configuration"},
    {ErrorKind::unavailable, "unavailable"},
    {ErrorKind::disconnected, "disconnected"},
}};

std::string name_of(ErrorKind kind) {
  for (const auto& entry : kKindNames) {
    if (entry.first == kind) return std::string(entry.second);
  }
  return "unknown";
}

}  // namespace

std::optional<std::string> Response::header(std::string_view name) const {
  for (const Header& candidate : headers) {
    if (equals_ignoring_case(candidate.name, name)) return candidate.value;
  }
  return std::nullopt;
}

Error::Error(ErrorKind kind, std::string message, bool sent)
    : Error(name_of(kind), std::move(message), sent, std::nullopt) {}

Error::Error(std::string kind_name, std::string message, bool sent,
             std::optional<std::chrono::milliseconds> retry_after)
    : kind_name_(std::move(kind_name)),
      message_(std::move(message)),
      sent_(sent),
      retry_after_(retry_after) {}

const char* Error::what() const noexcept { return message_.c_str(); }

ErrorKind Error::kind() const {
  for (const auto& entry : kKindNames) {
    if (entry.second == kind_name_) return entry.first;
  }
  return ErrorKind::unknown;
}

}  // namespace exec_server::client
