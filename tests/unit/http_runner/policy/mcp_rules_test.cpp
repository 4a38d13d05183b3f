#include <fmt/core.h>

#include "support/text.h"
#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

// `names` are tools, or methods if they have a slash. Returns those that pass.
std::string passing(const Policy& policy, std::string_view names,
                    std::string_view client = "anonymous") {
  const Request request = request_to("https://h/mcp", "POST");
  const Subject subject(request, client);
  const Standing standing = policy.judge(subject);
  std::string passed;
  for (const std::string_view name : split_list(names, ' ')) {
    const bool is_method = name.find('/') != std::string_view::npos;
    const Act call =
        is_method ? McpCall{std::string(name)} : McpCall{"tools/call", std::string(name)};
    if (policy.judge_acts(subject, standing, {&call, 1})) continue;
    passed.append(passed.empty() ? "" : " ").append(name);
  }
  return passed;
}

TEST(McpRules, AStarIsAnyTextAndOnlyADenyIgnoresCase) {
  const Policy policy = policy_of(R"(
    allow = {hosts = "h", mcp_tools = ["get_*", "a*b*ab", "find"]}
    deny = {hosts = "h", mcp_tools = "*Secret*"})");
  EXPECT_EQ(passing(policy, "get_ get_a GET_a xget_a abab axbyab aab find finder get_SECRETS a/b"),
            "get_ get_a abab axbyab find a/b");
}

TEST(McpRules, MethodsAndToolsOfOneRuleAddUp) {
  const char* names = "a b tools/list resources/read resources/subscribe notifications/cancelled";
  EXPECT_EQ(
      passing(policy_of("allow = {hosts = 'h', mcp_tools = 'a', mcp_methods = '*/read'}"), names),
      "a tools/list resources/read notifications/cancelled");
  EXPECT_EQ(passing(policy_of("allow.hosts = 'h'\n"
                              "deny = {hosts = 'h', mcp_tools = 'a', mcp_methods = 'resources/*'}"),
                    names),
            "b tools/list notifications/cancelled");
}

TEST(McpRules, EachClientHasTheToolsOfAllItsRules) {
  const Policy policy = policy_of(R"(
    allow = [{hosts = "h", mcp_tools = "a"}, {hosts = "h", mcp_tools = "b", clients = "ci"},
             {hosts = "h", clients = "admin"}]
    deny = {hosts = "h", mcp_tools = "a", clients = "guest"})");
  EXPECT_EQ(passing(policy, "a b c", "dev"), "a");
  EXPECT_EQ(passing(policy, "a b c", "ci"), "a b");
  EXPECT_EQ(passing(policy, "a b c", "admin"), "a b c");
  EXPECT_EQ(passing(policy, "a b c", "guest"), "");
}

TEST(McpRules, KeepUpgradesAndTunnelsFromTheirServer) {
  for (const char* block : {"allow", "deny"}) {
    const Policy policy =
        policy_of(fmt::format("[[allow]]\nhosts = '*'\ntunnel = true\n"
                              "[[{}]]\nhosts = 'h'\npaths = '/mcp'\nmcp_tools = 'a'",
                              block));
    const auto is_refused = [&](const char* url, const char* method, RequestKind kind) {
      ClientRequest request = request_to(url, method);
      request.kind = kind;
      return refusal_of(policy, request).has_value();
    };
    EXPECT_TRUE(is_refused("https://h/mcp", "GET", RequestKind::upgrade)) << block;
    EXPECT_FALSE(is_refused("https://h/chat", "GET", RequestKind::upgrade)) << block;
    EXPECT_TRUE(is_refused("https://h", "CONNECT", RequestKind::tunnel)) << block;
    EXPECT_FALSE(is_refused("https://other", "CONNECT", RequestKind::tunnel)) << block;
    EXPECT_FALSE(policy.wants_tunnel(*parse_url("https://h"), "anonymous")) << block;
  }
}

TEST(McpRules, ADenyForAnAddressCannotBeEvadedByAName) {
  const Policy policy =
      policy_of("allow.hosts = '*'\ndeny = {hosts = '8.8.0.0/16', mcp_tools = 'a'}");
  ClientRequest request = request_to("https://h/mcp", "POST");
  request.body = std::string_view("{}");
  EXPECT_TRUE(refusal_of(policy, request, "8.8.8.8"));
  EXPECT_FALSE(refusal_of(policy, request, "9.9.9.9"));
}

TEST(McpRules, ANoticeSaysWhenAWiderRuleMakesOneIdle) {
  const auto notices_with = [](const std::string& keys) {
    return policy_of("allow = [{hosts = 'h', mcp_tools = 'a'}, {" + keys + "}]").notices();
  };
  const auto idle = testing::Contains(HasSubstr("allows every MCP call"));
  EXPECT_THAT(notices_with("hosts = '*'"), idle);
  EXPECT_THAT(notices_with("hosts = 'other'"), Not(idle));
}

}  // namespace
}  // namespace exec_server::policy
