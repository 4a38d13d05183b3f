#include <fmt/core.h>

#include <random>

#include "support/text.h"
#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

using testing::EndsWith;

Refusal refusal_for(const Policy& policy, const Request& request,
                    std::string_view client = "anonymous",
                    std::string_view address = "93.184.216.34") {
  const Subject subject(request, client);
  Standing standing = policy.judge(subject);
  if (!standing.refusal && !subject.address) {
    standing.refusal = policy.judge_address(subject, standing, ip(address));
  }
  return standing.refusal.value_or(Refusal{"", "allowed"});
}

std::string reason_for(const Policy& policy, const std::string& url, const char* method = "GET") {
  return refusal_for(policy, request_to(url, method)).reason;
}

std::string block_in(const Refusal& refusal) {
  return refusal.reason.substr(std::min(refusal.reason.find('\n'), refusal.reason.size()));
}

TEST(Refusals, NameTheRuleOrWhatWouldAllow) {
  const Policy policy = policy_of(R"([[allow]]
    name = "read"
    hosts = "a.test"
    methods = "GET"
    paths = "/pub"
    [[allow]]
    hosts = "ci.test"
    clients = "ci"
    [[deny]]
    hosts = "bad.test")");
  EXPECT_EQ(reason_for(policy, "https://u:pw@b.test:81/x?token=1"),
            "GET https://b.test:81/x is denied by the policy: no rule allows this host. To allow "
            R"(it, add --allow b.test:81, or this to a policy file:
[[allow]]
hosts = ["https://b.test:81"]
methods = ["GET"]
paths = ["/x"])");
  EXPECT_THAT(reason_for(policy, "https://a.test/pub", "PUT"),
              HasSubstr("rule `read` allows this host, but not this method"));
  EXPECT_THAT(reason_for(policy, "https://a.test/x"), HasSubstr("but not this path"));
  EXPECT_THAT(reason_for(policy, "https://a.test/pub/..%2f"), HasSubstr("two ways"));
  EXPECT_THAT(reason_for(policy, "https://ci.test/"),
              HasSubstr("rule `p.toml:6` allows this host, but not the client `anonymous`"));
  EXPECT_THAT(reason_for(policy, "https://bad.test/"), EndsWith("rule `p.toml:9`"));
  for (const char* url :
       {R"(https://a","b/)", "https://*/", "https://$(a)/", "http://1.2.3.4../"}) {
    const Refusal refusal = refusal_for(policy, request_to(url));
    EXPECT_THAT(refusal.reason, EndsWith("No host pattern can name such a host")) << url;
    EXPECT_EQ(refusal.allow_flag, "");
  }
}

TEST(Refusals, GiveTheFlagUnlessItWouldOverrideARulesLimits) {
  const auto flag_for = [](const Policy& policy, const char* url, RequestKind kind) {
    Request request = request_to(url);
    request.kind = kind;
    return refusal_for(policy, request).allow_flag;
  };
  const auto plain = load({.allowed_hosts = {"a.test"}});
  const auto with_upgrade = load({.allowed_hosts = {"a.test"}, .allows_upgrade = true});
  EXPECT_EQ(flag_for(*plain, "https://B.test./", RequestKind::ordinary), "--allow b.test");
  EXPECT_EQ(flag_for(*plain, "http://a.test:443/", RequestKind::ordinary), "--allow a.test:443");
  EXPECT_EQ(flag_for(*plain, "http://[::1]:81/", RequestKind::ordinary), "--allow '[::1]:81'");
  EXPECT_EQ(flag_for(*plain, "https://a.test/", RequestKind::upgrade), "--allow-upgrade");
  EXPECT_EQ(flag_for(*plain, "https://b/", RequestKind::upgrade), "--allow b --allow-upgrade");
  EXPECT_EQ(flag_for(*with_upgrade, "https://b/", RequestKind::upgrade), "--allow b");
  EXPECT_EQ(flag_for(*plain, "https://b/", RequestKind::tunnel), "");
  EXPECT_EQ(flag_for(policy_of("allow = {hosts = 'a', paths = '/x'}"), "https://a/",
                     RequestKind::ordinary),
            "");
}

TEST(Refusals, GiveAFlagThatKeepsTheLimitsOnTheOtherScheme) {
  const std::string text = "allow = {hosts = ['https://a', 'b'], methods = 'GET'}";
  for (const auto& [url, pattern] :
       {std::pair{"http://a/x", "http://a"}, {"http://b:443/x", "http://b:443"}}) {
    EXPECT_EQ(refusal_for(policy_of(text), request_to(url)).allow_flag,
              fmt::format("--allow {}", pattern));
    const Policy after(parse_policies({{"p.toml", text}}, {.allowed_hosts = {pattern}}));
    EXPECT_EQ(reason_for(after, url), "allowed");
    EXPECT_NE(reason_for(after, "https://a/x", "DELETE"), "allowed");
    EXPECT_NE(reason_for(after, "https://b/x", "DELETE"), "allowed");
  }
}

TEST(Refusals, OfferNoTunnelOrWebSocketToAnMcpServer) {
  for (const char* text : {"allow = {name = 'r', hosts = 'a', mcp_tools = 'get_*'}",
                           "allow = {name = 'r', hosts = 'a', mcp_tools = 'b', methods = 'POST'}",
                           "deny = {name = 'r', hosts = 'a', mcp_tools = 'rm'}"}) {
    for (const RequestKind kind : {RequestKind::tunnel, RequestKind::upgrade}) {
      Request request = request_to("https://a/", kind == RequestKind::tunnel ? "CONNECT" : "GET");
      request.kind = kind;
      const Refusal refusal = refusal_for(policy_of(text), request);
      EXPECT_THAT(refusal.reason, HasSubstr("rule `r` is about MCP calls")) << text;
      EXPECT_EQ(block_in(refusal) + refusal.allow_flag, "") << text;
    }
  }
}

TEST(Refusals, HoldToolsBackOnlyWhereTheBlockReachesAnMcpServer) {
  const Policy policy = policy_of("allow = {hosts = 'a', paths = '/t/*/mcp', mcp_tools = 'b'}");
  EXPECT_THAT(reason_for(policy, "https://a/t/1", "POST"), EndsWith(R"(methods = ["initialize"])"));
  EXPECT_THAT(reason_for(policy, "https://a/t/1/up", "POST"), EndsWith(R"(paths = ["/t/1/up"])"));
}

TEST(Refusals, OfAPrivateAddressGiveAdviceThatCanBeFollowed) {
  const auto reason_under = [](const Policy& policy) {
    return refusal_for(policy, request_to("https://a.test:81/"), "anonymous", "10.0.0.1").reason;
  };
  EXPECT_THAT(reason_under(policy_of("allow = {name = 'r', hosts = 'a.test:81'}")),
              testing::AllOf(HasSubstr("private = true to rule `r`"), EndsWith("private = true")));
  EXPECT_THAT(reason_under(*load({.allowed_hosts = {"a.test:81"}})),
              HasSubstr("add --allow 10.0.0.1:81, or this to a policy file"));
  EXPECT_THAT(
      reason_under(*load({.allowed_hosts = {"*:81"}})),
      testing::AllOf(HasSubstr("add --allow ADDRESS:81 with that"), Not(HasSubstr("10.0.0.1"))));
  EXPECT_EQ(reason_under(*load({.allowed_hosts = {"a.test:81", "10.0.0.1:81"}})), "allowed");
}

// A request, who sends it, and where its host leads.
struct Attempt {
  Request request;
  std::string client;
  std::string address;
};

Attempt random_attempt(std::mt19937& random) {
  const auto one_of = [&](std::string_view choices) {
    const std::vector<std::string_view> items = split_at(choices, '|');
    return std::string(items[random() % items.size()]);
  };
  std::string url = one_of("http://|https://");
  url += one_of(
      "a.test|A.test.|x.a.test|bücher.test|b_c.test|8.8.8.8|10.0.0.1|[fc00::1]|"
      "[::ffff:10.0.0.1]|169.254.169.254|[64:ff9b::a9fe:a9fe]");
  url += one_of("|||:80|:443|:8080") + "/r";
  for (auto count = random() % 4; count > 0; --count) {
    url += one_of("/x|/|/*|/a%2Fb|/..%2f|;v=1|/é|/%ff|/\"|/'|/{x}|/%252e|/a b|%00");
  }
  Attempt attempt{request_to(url, one_of("GET|post|M-SEARCH|a'b")),
                  one_of("anonymous|ci|a \"b\" \\c|é"),
                  one_of("93.184.216.34|93.184.216.34|10.1.2.3|169.254.169.254")};
  if (random() % 5 == 0) attempt.request.headers = {{"x-http-method-override", "patch"}};
  if (random() % 6 == 0) attempt.request.kind = RequestKind::upgrade;
  if (random() % 6 == 0 && attempt.request.url.is_https) {
    attempt.request = {
        .method = "CONNECT", .url = attempt.request.url, .kind = RequestKind::tunnel};
  }
  return attempt;
}

// Each differs from `attempt` in one way that a rule can tell.
std::vector<Attempt> neighbours_of(const Attempt& attempt) {
  std::vector<Attempt> others;
  const auto vary = [&]() -> Request& { return others.emplace_back(attempt).request; };
  const Request& request = attempt.request;
  vary().url.port += 1;
  vary().url.is_https = !request.url.is_https;
  if (request.url.host_kind == HostKind::domain) vary().url.host.insert(0, "sub.");
  if (attempt.client != "anonymous") others.emplace_back(attempt).client = "another";
  if (request.kind == RequestKind::tunnel) return others;
  vary().method = "DELETE";
  vary().url.path = "/other";
  vary().url.path = request.url.path.substr(0, request.url.path.find_last_not_of('/')) + "z";
  vary() = {.method = "CONNECT", .url = request.url, .kind = RequestKind::tunnel};
  if (request.kind == RequestKind::ordinary) vary().kind = RequestKind::upgrade;
  return others;
}

bool can_call_rm(const Policy& policy, const Request& request) {
  const Subject subject(request, "ci");
  const Standing standing = policy.judge(subject);
  const Act call = McpCall{"tools/call", "rm"};
  return !standing.refusal && !policy.judge_acts(subject, standing, {&call, 1});
}

TEST(Refusals, EndInABlockThatAllowsTheRequestAndNoneOfItsNeighbours) {
  const std::vector<std::string> starts = {
      "",
      "[[allow]]\nhosts = '*.a.test'\nmethods = 'GET'\n",
      "[[allow]]\nhosts = 'https://a.test'\npaths = '/r/x'\nclients = 'ci'\nprivate = true\n",
      "[[allow]]\nhosts = '*:*'\nmcp_tools = 'get_*'\n",
      "[[allow]]\nhosts = '*:*'\nmcp_tools = 'get_*'\nmethods = 'POST'\nclients = 'ci'\n",
      "[[allow]]\nhosts = '*:*'\nmcp_tools = 'get_*'\npaths = '/r/x'\n",
      "[[deny]]\nhosts = '*'\nmcp_tools = 'rm'\npaths = '/r/x'\n"};
  std::mt19937 random(6);
  int followed = 0;
  for (int round = 0; round < 1400; ++round) {
    const Attempt attempt = random_attempt(random);
    const auto judge = [](const Policy& policy, const Attempt& one) {
      return refusal_for(policy, one.request, one.client, one.address);
    };
    std::string text = starts[random() % starts.size()];
    const Policy before = policy_of(text);
    // A name that no rule allows is not resolved, so its address may take a second block.
    for (int step = 0; step < 2; ++step) {
      const std::string block = block_in(judge(policy_of(text), attempt));
      followed += block.empty() ? 0 : 1;
      text += block;
    }
    const Policy after = policy_of(text);
    if (text.find("mcp_tools") != std::string::npos) {
      Request call = request_to("https://a.test/", "POST");
      call.url = attempt.request.url;
      call.url.path = "/r/x";
      ASSERT_FALSE(can_call_rm(after, call)) << text;
      call.method = "GET";
      ASSERT_FALSE(can_call_rm(after, call)) << text;
      const Refusal first = judge(before, attempt);
      if (first.reason.find("which cannot be judged") != std::string::npos) {
        ASSERT_NE(attempt.request.kind, RequestKind::ordinary);
        ASSERT_EQ(block_in(first) + first.allow_flag, "");
        continue;
      }
    }
    ASSERT_EQ(judge(after, attempt).reason, "allowed") << text;
    for (const Attempt& other : neighbours_of(attempt)) {
      const Refusal earlier = judge(before, other);
      // An allowed address is open to each name that is allowed anyway.
      if (earlier.rule == "builtin:metadata-address" &&
          other.request.url.host.starts_with("sub.")) {
        continue;
      }
      ASSERT_EQ(judge(after, other).reason == "allowed", earlier.reason == "allowed")
          << other.request.method << ' ' << other.request.url.to_string() << '\n'
          << text;
    }
  }
  EXPECT_GT(followed, 1200);
}

}  // namespace
}  // namespace exec_server::policy
