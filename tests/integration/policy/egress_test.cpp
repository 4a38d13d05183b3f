#include "tests/common/jwt.h"
#include "tests/integration/policy/scene.h"

namespace exec_server::test {
namespace {

using Egress = PolicyScene;

TEST_F(Egress, WithoutAPolicyStartUpSaysThatAllIsAllowed) {
  Server open;
  open.wait_for_error_text("no policy");
  EXPECT_EQ(RpcClient(open).fetch(get(api.url())).body, "api");
}

TEST_F(Egress, AllowFlagIsAOneLinePolicy) {
  Server restricted({"--allow", api.authority()});
  RpcClient rpc(restricted);
  EXPECT_EQ(rpc.fetch(get(api.url())).body, "api");
  const Fetched refused = rpc.fetch(get(other.url()).stream());
  expect_denied(refused, "hosts = [\"http://" + other.authority() + "\"]");
  EXPECT_EQ(refused.sent, false);
  EXPECT_EQ(other.connections(), 0U);
}

TEST_F(Egress, ADeniedNameIsNotEvenResolved) {
  start("allow.hosts = '{api}'");
  expect_denied(fetch(get(api_as("smuggled-data.test"))), "no rule allows");
  EXPECT_THAT(server->dns().lookups(), testing::IsEmpty());
}

TEST_F(Egress, EveryRedirectHopIsJudged) {
  start("allow.hosts = '{api}'\n[[deny]]\nname = 'no-admin'\nhosts = '*'\npaths = '/admin'");
  expect_denied(fetch(get(api.on("/away", redirect_to(other.url())))), other.authority());
  expect_denied(fetch(get(api.on("/in", redirect_to("/x/..%2fadmin")))), "`no-admin`");
  EXPECT_EQ(other.connections(), 0U);
  EXPECT_EQ(api.requests().size(), 2U);
}

TEST_F(Egress, TheAddressOfANameIsJudgedBeforeItIsDialled) {
  start(R"(
    [[allow]]
    hosts = "public.test:*"
    [[allow]]
    hosts = "inside.test:*"
    private = true)");
  expect_denied(fetch(get(api_as("public.test"))), "private = true");
  EXPECT_EQ(api.connections(), 0U);
  expect_fields(audit_lines(1)[0], R"({"decision": "denied", "rule": "builtin:private-address",
                                       "address": "127.0.0.1"})");
  EXPECT_EQ(fetch(get(api_as("inside.test"))).body, "api");
}

TEST_F(Egress, AReusedConnectionIsJudgedAgain) {
  start(R"(
    [[allow]]
    hosts = "a.test:*"
    [[allow]]
    hosts = "a.test:*"
    methods = "GET"
    private = true)");
  EXPECT_EQ(fetch(get(api_as("a.test"))).body, "api");
  const Fetched refused = fetch(post(api_as("a.test"), "x"));
  expect_denied(refused, "private = true");
  EXPECT_EQ(refused.sent, false);
  EXPECT_EQ(api.requests().size(), 1U);
}

TEST_F(Egress, ANameWithARefusedAddressUsesItsOther) {
  Origin forbidden({.address = "127.0.0.2", .port = api.port()});
  start("allow.hosts = ['a.test:*', '127.0.0.1:*']");
  const std::string url = api_as("a.test");
  server->dns().map("a.test", {"127.0.0.2", "127.0.0.1"});
  EXPECT_EQ(fetch(get(url)).body, "api");
  EXPECT_EQ(forbidden.connections(), 0U);
  expect_fields(audit_lines(1)[0], R"({"decision": "allowed", "address": "127.0.0.1"})");
}

TEST_F(Egress, LocalhostIsAllowedByNameAndOddSpellingsDoNotEscapeADenial) {
  start("allow.hosts = 'localhost:*'");
  EXPECT_EQ(fetch(get(api.url_as("localhost"))).body, "api");
  start("allow.hosts = '*:*'\nallow.private = true\ndeny.hosts = '127.0.0.1'");
  for (const char* host : {"127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]"}) {
    expect_denied(fetch(get(api.url_as(host))), "policy.toml:3");
  }
  expect_denied(fetch(get(api_as("alias.test"))), "policy.toml:3");
  EXPECT_EQ(api.connections(), 1U);
}

TEST_F(Egress, TunnelsEchoesAndForeignHostHeadersAreDenied) {
  start("allow.hosts = '{api}'");
  expect_denied(fetch(Params("connect", api.url())), "CONNECT");
  expect_denied(fetch(Params("TRACE", api.url())), "TRACE");
  expect_denied(fetch(get(api.url()).header("Upgrade", "websocket")), "Upgrade");
  expect_denied(fetch(get(api.url()).header("Host", "other.test")), "Host header");
  EXPECT_EQ(api.connections(), 0U);
  EXPECT_EQ(fetch(get(api.url()).header("Host", api.authority())).body, "api");
}

TEST_F(Egress, ReportModeLetsThroughAndSaysSo) {
  start("mode = 'report'\nallow.hosts = 'a.test:*'");
  EXPECT_EQ(fetch(get(other.url())).body, "other");
  EXPECT_EQ(fetch(get(api_as("a.test"))).body, "api");
  const auto lines = audit_lines(2);
  expect_fields(lines[0], R"({"decision": "would_deny", "rule": null, "status": 200})");
  expect_fields(lines[1], R"({"decision": "would_deny", "rule": "builtin:private-address"})");
  server->wait_for_error_text("would deny", 2);
}

TEST_F(Egress, ProxyVariablesAreIgnoredUnlessThePolicyAsks) {
  Origin proxy;
  proxy.on("*", respond_with(200, "proxy"));
  start("allow.hosts = '{api}'", {}, {{"http_proxy", proxy.url()}});
  server->wait_for_error_text("http_proxy ignored");
  EXPECT_EQ(fetch(get(api.url())).body, "api");
  EXPECT_EQ(proxy.connections(), 0U);

  start("proxy = 'environment'\nallow.hosts = '{api}'", {}, {{"http_proxy", proxy.url()}});
  EXPECT_EQ(fetch(get(api.url())).body, "proxy");
}

TEST_F(Egress, AProxysAddressIsExemptButItsTargetsAreJudged) {
  Origin proxy;
  proxy.on("*", respond_with(200, "proxy"));
  start("proxy = '" + proxy.url() + "'\nallow.hosts = '*:*'\ndeny.hosts = 'bad.test'");
  EXPECT_EQ(fetch(get(api_as("good.test"))).body, "proxy");
  expect_denied(fetch(get(api_as("bad.test"))), "policy.toml:3");
  expect_denied(fetch(get(api.url())), "private = true");
  EXPECT_EQ(proxy.requests().size(), 1U);
}

TEST_F(Egress, RulesAndSecretsCanBeForOneClient) {
  const JwtIssuer issuer;
  const std::string policy = write_policy(R"(
    allow.hosts = "{api}"
    allow.clients = ["ci", "guest"]
    secret.env = "TOKEN"
    secret.hosts = "{api}"
    secret.clients = "ci")");
  Server shared(issuer.flags({"--policy", policy}), {.environment = {{"TOKEN", kToken}}});
  const auto fetch_as = [&](const std::string& subject) {
    return RpcClient(shared.url(), issuer.as(subject)).fetch(get(api.url()));
  };
  fetch_as("ci");
  EXPECT_EQ(api.last_request().header("authorization"), "Bearer " + kToken);
  fetch_as("guest");
  EXPECT_EQ(api.last_request().header("authorization"), std::nullopt);
  expect_denied(fetch_as("CI"), "not the client `CI`");
}

TEST_F(Egress, SighupReloadsWhileOpenStreamsGoOn) {
  start("allow.hosts = '{api}'");
  const int id = client->start(get(api.url("/stream")).stream());
  Exchange stream = api.next();
  stream.begin();
  ASSERT_EQ(client->result(id).status, 200);

  write_policy("[[allow]]\nhosts = '{other}'\n[[allow]]\nhosts = '{api}'\npaths = '/stream'");
  server->signal(SIGHUP);
  wait_until("the new policy", [&] { return fetch(get(other.url())).ok(); });
  expect_denied(fetch(get(api.url())), api.authority());

  write_policy("\nallow.host = '{api}'");
  server->signal(SIGHUP);
  server->wait_for_error_text("policy.toml:2: unknown key `host`");
  EXPECT_EQ(fetch(get(other.url())).body, "other");

  stream.chunk("still here");
  stream.end();
  EXPECT_EQ(client->collect().body, "still here");
}

TEST_F(Egress, ABadPolicyStopsStartUp) {
  const std::string policy = write_policy("[[allow]]\nhosts = 'a'\nclients = 'ci'");
  EXPECT_TRUE(refuses_to_start({"--policy", policy}, "policy.toml:3: `clients` needs"));
}

}  // namespace
}  // namespace exec_server::test
