#include <fmt/core.h>

#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

using testing::ElementsAre;

Request tunnel_to(const std::string& authority) {
  return {
      .method = "CONNECT", .url = *parse_url("https://" + authority), .kind = RequestKind::tunnel};
}

Request upgrade_at(std::string_view url) {
  return {.method = "GET", .url = *parse_url(url), .kind = RequestKind::upgrade};
}

bool is_stopped(const Policy& policy, const Request& request,
                std::string_view address = "93.184.216.34") {
  const auto refusal = refusal_of(policy, {request}, address);
  return refusal && refusal->is_enforced;
}

TEST(UpgradeRules, NeedARuleThatSaysSoAndFitsTheHandshake) {
  const Policy policy = policy_of(R"(
    allow = [{hosts = "a"}, {hosts = "b", paths = "/ws", upgrade = true}]
    deny = {hosts = "b", paths = "/ws/admin"}
    secret = {hosts = "b", env = "T"})");
  EXPECT_THAT(refusal_of(policy, {upgrade_at("https://a/")}).value_or(Refusal()).reason,
              HasSubstr("but not a WebSocket"));
  EXPECT_TRUE(is_stopped(policy, upgrade_at("https://b/")));
  EXPECT_TRUE(is_stopped(policy, upgrade_at("https://b/ws/admin")));
  Request request = upgrade_at("https://b/ws");
  EXPECT_FALSE(is_stopped(policy, request));
  EXPECT_EQ(policy.choose_secrets(Subject(request)).uses.size(), 1U);
  request.headers = {{"upgrade", "h2c"}};
  EXPECT_TRUE(is_stopped(policy, request));
  request = request_to("https://b/ws");
  request.headers = {{"upgrade", "websocket"}};
  EXPECT_TRUE(is_stopped(policy, request));
}

TEST(UpgradeRules, TheFlagIsForTheHostsOfAllow) {
  EXPECT_FALSE(is_stopped(*load({}), upgrade_at("https://a/")));
  EXPECT_TRUE(is_stopped(*load({.allowed_hosts = {"a"}}), upgrade_at("https://a/")));
  const auto policy = load({.allowed_hosts = {"a"}, .allows_upgrade = true});
  EXPECT_FALSE(is_stopped(*policy, upgrade_at("https://a/")));
  EXPECT_TRUE(is_stopped(*policy, tunnel_to("a")));
}

TEST(TunnelRules, NeedARuleThatSaysSoInEveryMode) {
  EXPECT_TRUE(is_stopped(*load({}), tunnel_to("a:22")));
  EXPECT_FALSE(load({})->wants_tunnel(tunnel_to("a:22").url, "anonymous"));
  for (const std::string mode : {"enforce", "report"}) {
    const Policy policy = policy_of(fmt::format(
        "mode = '{}'\nallow = [{{hosts = '*:*'}}, {{hosts = ['a:22', 'b'], tunnel = true}}]",
        mode));
    for (const auto& [authority, is_wanted] :
         {std::pair{"a:22", true}, {"b:443", true}, {"a:443", false}, {"c:22", false}}) {
      EXPECT_EQ(policy.wants_tunnel(tunnel_to(authority).url, "anonymous"), is_wanted) << authority;
      EXPECT_EQ(is_stopped(policy, tunnel_to(authority)), !is_wanted) << authority;
    }
  }
}

TEST(TunnelRules, CannotGetAroundAnyDenyOfTheHost) {
  for (const char* keys : {"hosts = 'a'", "hosts = 'a', methods = 'DELETE'", "hosts = 'http://a'",
                           "hosts = '**.a:443', paths = '/admin/x'"}) {
    const Policy policy =
        policy_of(fmt::format("allow = {{hosts = '*', tunnel = true}}\ndeny = {{{}}}", keys));
    EXPECT_TRUE(is_stopped(policy, tunnel_to("a"))) << keys;
    EXPECT_FALSE(policy.wants_tunnel(tunnel_to("a").url, "anonymous")) << keys;
    EXPECT_FALSE(is_stopped(policy, tunnel_to("b"))) << keys;
  }
}

TEST(TunnelRules, HaveTheirAddressesJudged) {
  const Policy policy = policy_of(R"(
    allow = [{hosts = "a", tunnel = true}, {hosts = "b", tunnel = true, private = true}]
    deny = {hosts = "8.8.0.0/16", paths = "/admin"})");
  EXPECT_TRUE(is_stopped(policy, tunnel_to("a"), "10.0.0.1"));
  EXPECT_FALSE(is_stopped(policy, tunnel_to("b"), "10.0.0.1"));
  EXPECT_TRUE(is_stopped(policy, tunnel_to("b"), "169.254.169.254"));
  EXPECT_TRUE(is_stopped(policy, tunnel_to("b"), "8.8.8.8"));
  EXPECT_TRUE(is_stopped(policy, request_to("https://a", "CONNECT")));
}

TEST(TunnelRules, ShareNoHostAndPortWithASecret) {
  const auto clash = [](const char* tunnel, const char* secret) {
    try {
      policy_of(
          fmt::format("allow = {{hosts = '{}', tunnel = true}}\n"
                      "secret = {{hosts = '{}', env = 'T'}}",
                      tunnel, secret));
      return false;
    } catch (const ConfigError&) {
      return true;
    }
  };
  for (const auto& [a, b] : {std::pair{"a", "a:443"},
                             {"*.a", "x.y.a"},
                             {"**.a", "a"},
                             {"*.a", "*.x.a"},
                             {"a:*", "a"},
                             {"10.0.0.0/8", "10.1.1.1"}}) {
    EXPECT_TRUE(clash(a, b) && clash(b, a)) << a << ' ' << b;
  }
  for (const auto& [a, b] : {std::pair{"a:22", "a"},
                             {"*.a", "a"},
                             {"*.a", "xa"},
                             {"a", "x.a"},
                             {"10.0.0.0/8", "11.0.0.1"}}) {
    EXPECT_FALSE(clash(a, b) || clash(b, a)) << a << ' ' << b;
  }
}

TEST(NamedPorts, AreThoseOfTheClientsAllowRules) {
  const Policy policy = policy_of(R"(
    allow = [{hosts = ["a:8443", "b", "c:*", "localhost:3000", "http://127.0.0.1"]},
             {hosts = "[::1]:22", clients = "ci"}]
    deny = {hosts = "d:25"})");
  EXPECT_THAT(policy.named_ports("dev").ports, ElementsAre(3000, 8443));
  EXPECT_THAT(policy.named_ports("dev").loopback_ports, ElementsAre(80, 3000));
  EXPECT_THAT(policy.named_ports("ci").ports, ElementsAre(22, 3000, 8443));
}

}  // namespace
}  // namespace exec_server::policy
