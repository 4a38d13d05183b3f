#include <gmock/gmock.h>

#include <cerrno>

#include "sandbox/files/system_files.h"
#include "sandbox/report/learned_policy.h"
#include "sandbox/system_call.h"

namespace exec_server::client {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

TEST(NamespaceRefusal, NamesTheCureForItsCause) {
  const auto cures = [](const char* cure) {
    return AllOf(HasSubstr(cure), HasSubstr("--no-isolation"));
  };
  EXPECT_THAT(explain_namespace_refusal(EPERM, {.is_apparmor_restricting = true}),
              cures("apparmor_parser -r"));
  EXPECT_THAT(explain_namespace_refusal(EACCES, {.is_apparmor_restricting = true}),
              cures("apparmor_parser -r"));
  EXPECT_THAT(explain_namespace_refusal(EPERM, {.is_switched_off = true}),
              cures("unprivileged_userns_clone=1"));
  EXPECT_THAT(explain_namespace_refusal(EPERM, {.is_in_container = true}),
              cures("seccomp=unconfined"));
  EXPECT_THAT(explain_namespace_refusal(ENOSPC, {.is_in_container = true}),
              cures("max_user_namespaces"));
  EXPECT_THAT(explain_namespace_refusal(EOPNOTSUPP, {}), cures("modprobe veth"));
}

TEST(SystemFiles, HostLookupLosesItsDaemonsAndTheRestStays) {
  EXPECT_EQ(with_plain_host_lookup("passwd: files sss\n hosts : mdns4 resolve [!UNAVAIL=return]\n"
                                   "# hosts: old\nnetworks: files"),
            "passwd: files sss\n# hosts: old\nnetworks: files\nhosts: files dns\n");
}

std::string learned_from(const std::string& method, const std::vector<std::string>& urls) {
  LearnedPolicy policy;
  for (const std::string& url : urls) {
    policy.add(method, *parse_url(url), false);
  }
  return policy.to_toml([](const std::string&) { return true; });
}

TEST(LearnedPolicy, AHostThatWouldReadAsAPatternGetsNoRule) {
  EXPECT_THAT(learned_from("GET", {"https://*/", "https://*.a.example/", "https://a\"b/"}),
              AllOf(Not(HasSubstr("[[allow]]")), HasSubstr("written for: 3\n")));
}

TEST(LearnedPolicy, AnAddressNeedsNoPrivateKey) {
  EXPECT_THAT(learned_from("GET", {"http://[::1]:8080/a"}),
              EndsWith("hosts = [\"http://[::1]:8080\"]\nmethods = [\"GET\"]\n"));
}

TEST(LearnedPolicy, ATunnelHasNoMethods) {
  EXPECT_THAT(learned_from("CONNECT", {"https://a.example:22"}),
              EndsWith("hosts = [\"https://a.example:22\"]\ntunnel = true\nprivate = true\n"));
}

TEST(LearnedPolicy, OnlyMcpGetsRulesForCalls) {
  LearnedPolicy policy;
  policy.add("POST", *parse_url("https://chain.example/"), false, {{"eth_call"}});
  policy.add("POST", *parse_url("https://mcp.example/token"), false);
  policy.add("POST", *parse_url("https://mcp.example/mcp"), false,
             {{"tools/list"}, {"resources/read"}, {"tools/call", "search"}, {"tools/call", "*"}});
  EXPECT_EQ(policy.to_toml([](const std::string&) { return false; }),
            R"(# Requests that no rule could be written for: 1

[[allow]]
hosts = ["https://chain.example"]
methods = ["POST"]

[[allow]]
hosts = ["https://mcp.example"]
methods = ["POST"]
paths = ["/mcp"]
mcp_methods = ["initialize", "resources/read"]
mcp_tools = ["search"]

[[allow]]
hosts = ["https://mcp.example"]
methods = ["POST"]
paths = ["/token"]
)");
}

TEST(LearnedPolicy, OriginsBeyondTheLimitAreCounted) {
  std::vector<std::string> urls;
  for (std::size_t number = 0; number < LearnedPolicy::kMaxOrigins + 2; ++number) {
    urls.push_back("https://n" + std::to_string(number));
  }
  EXPECT_THAT(learned_from("GET", urls), HasSubstr("written for: 2\n"));
}

}  // namespace
}  // namespace exec_server::client
