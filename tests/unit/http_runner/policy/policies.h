#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "http_runner/policy/policy.h"

// Rules are tested here as pure functions: nothing in this folder opens a socket.
namespace exec_server::policy {

using testing::HasSubstr;
using testing::Not;

inline IpAddress ip(std::string_view text) {
  const auto address = IpAddress::parse(text);
  if (!address) throw std::invalid_argument(std::string(text));
  return *address;
}

inline Policy policy_of(std::string_view text) {
  return Policy(parse_policies({{"p.toml", std::string(text)}},
                               {.has_client_identities = true, .needs_secret_values = false}));
}

struct ClientRequest : Request {
  std::string client = "anonymous";
};

inline ClientRequest request_to(std::string_view url, const std::string& method = "GET") {
  return {{.method = method, .url = *parse_url(url)}};
}

// Why the request is refused when its host resolves to `address`; nothing if it is not.
inline std::optional<Refusal> refusal_of(const Policy& policy, const ClientRequest& request,
                                         std::string_view address = "93.184.216.34") {
  const Subject subject(request, request.client);
  const Standing standing = policy.judge(subject);
  if (standing.refusal || subject.address) return standing.refusal;
  return policy.judge_address(subject, standing, ip(address));
}

inline bool allows(const Policy& policy, std::string_view url,
                   std::string_view address = "93.184.216.34") {
  return !refusal_of(policy, request_to(url), address);
}

}  // namespace exec_server::policy
