#include "tests/common/harness.h"
#include "tests/common/jwt.h"

namespace exec_server::test {
namespace {

TEST(RateLimit, CountsAnIdentityOverAllItsConnectionsAndNoOther) {
  Origin origin;
  const Params request = get(origin.on("/", respond_with(200, "ok")));
  const JwtIssuer issuer;
  Server server(issuer.flags({"--rate-limit", "0.001/s"}));
  EXPECT_TRUE(succeeded(RpcClient(server.url(), issuer.as("greedy")).fetch(request), "ok"));

  for (const Transport transport : {Transport::websocket, Transport::rpc, Transport::acp}) {
    const Fetched refused = RpcClient(server, transport, issuer.as("greedy")).fetch(request);
    EXPECT_TRUE(failed_as(refused, "overloaded"));
    EXPECT_TRUE(contains(refused.error, "--rate-limit"));
    EXPECT_EQ(refused.sent, false);
    EXPECT_GT(refused.reply["error"]["data"]["retryAfterMs"], 900'000);
    EXPECT_LE(refused.reply["error"]["data"]["retryAfterMs"], 1'000'000);
  }
  EXPECT_TRUE(succeeded(RpcClient(server.url(), issuer.as("modest")).fetch(request), "ok"));
  EXPECT_EQ(origin.requests().size(), 2U);
}

TEST(RateLimit, AllowsABurstOfOneSecondAndARetryAtTheTimeItNames) {
  Scene scene({"--rate-limit", "5/s"});
  const Params request = get(scene.origin.on("/", respond_with(200, "ok")));
  std::vector<int> calls(50);
  std::generate(calls.begin(), calls.end(), [&] { return scene.client.start(request); });
  for (std::size_t index = 0; index < 5; ++index) {
    EXPECT_TRUE(succeeded(scene.client.result(calls[index]), "ok"));
  }
  for (std::size_t index = 5; index + 1 < calls.size(); ++index) {
    scene.client.result(calls[index]);
  }

  Fetched refused = scene.client.result(calls.back());
  wait_until("a refusal",
             [&] { return !refused.ok() || !(refused = scene.client.fetch(request)).ok(); });
  const int wait = refused.reply["error"]["data"]["retryAfterMs"];
  EXPECT_TRUE(scene.client.silent_for(std::chrono::milliseconds(wait)));
  EXPECT_TRUE(succeeded(scene.client.fetch(request), "ok"));
}

// Sends `request` to an origin that never answers, over several connections; returns the last
// refusal.
Fetched take_all_there_is(std::vector<RpcClient>& clients, Server& server,
                          const ConnectOptions& identity, const Params& request) {
  Fetched refusal;
  while (clients.size() < 4) {
    clients.emplace_back(server.url(), identity);
  }
  for (RpcClient& client : clients) {
    int last = 0;
    for (int count = 0; count < 100; ++count) {
      last = client.start(request);
    }
    refusal = client.result(last);
  }
  return refusal;
}

TEST(Fairness, AGreedyClientLeavesDescriptorsForAnother) {
  Origin origin;
  const JwtIssuer issuer;
  Server server(issuer.flags(), {.soft_descriptor_limit = 128, .hard_descriptor_limit = 128});
  std::vector<RpcClient> greedy;
  const Fetched refusal = take_all_there_is(greedy, server, issuer.as("a"), get(origin.url()));
  EXPECT_TRUE(failed_as(refusal, "overloaded"));
  EXPECT_TRUE(contains(refusal.error, "descriptors"));

  RpcClient modest(server.url(), issuer.as("b"));
  EXPECT_TRUE(succeeded(modest.fetch(get(origin.on("/ok", respond_with(200, "ok")))), "ok"));
}

TEST(Fairness, GreedyConnectionsLeaveMemoryForAnotherEvenWithoutIdentities) {
  Origin origin;
  Server server({"--max-memory", "1MiB"});
  std::vector<RpcClient> greedy;
  const Fetched refusal = take_all_there_is(greedy, server, {}, post(origin.url(), noise(8 * KiB)));
  EXPECT_TRUE(failed_as(refusal, "overloaded"));
  EXPECT_TRUE(contains(refusal.error, "--max-memory"));

  RpcClient modest(server);
  EXPECT_TRUE(succeeded(modest.fetch(get(origin.on("/ok", respond_with(200, "ok")))), "ok"));
}

// Starts lookups that never end, more than the server runs at once.
void stall_lookups(Server& server, RpcClient& client, const std::string& domain) {
  for (int count = 0; count < 300; ++count) {
    const std::string name = std::to_string(count) + domain;
    server.dns().stall(name);
    client.start(get("http://" + name + "/"));
  }
  client.call("environment/status");
}

constexpr std::size_t kUnreservedLookups = 224;

TEST(Fairness, AConnectionThatStallsLookupsLeavesSomeForAnother) {
  Scene scene;
  RpcClient greedy(scene.server);
  stall_lookups(scene.server, greedy, ".slow.test");
  FakeDns& dns = scene.server.dns();
  wait_until("the lookups", [&] { return dns.lookups().size() == kUnreservedLookups; });

  // More names than the reserve gives one client at once, and one that the greedy client queued.
  std::vector<int> calls;
  scene.origin.on("/", respond_with(200, "ok"));
  for (const std::string name :
       {"a.test", "b.test", "c.test", "d.test", "e.test", "299.slow.test"}) {
    dns.map(name);
    calls.push_back(scene.client.start(get(scene.origin.url_as(name))));
  }
  for (const int call : calls) {
    EXPECT_TRUE(succeeded(scene.client.result(call), "ok"));
  }
  EXPECT_EQ(dns.lookups().size(), kUnreservedLookups + calls.size());

  // The queue moves on in order when a lookup ends.
  dns.map("0.slow.test", {});
  dns.wait_for_lookup("224.slow.test");
}

TEST(Fairness, CallsAtRpcDoNotEachGetAShareOfLookups) {
  Scene scene;
  HttpClient greedy(scene.server.url());
  Json batch = Json::array();
  for (int count = 0; count < 300; ++count) {
    const std::string name = std::to_string(count) + ".slow.test";
    scene.server.dns().stall(name);
    batch.push_back(get("http://" + name).with("timeoutMs", 10).as_call(count));
    if (batch.size() < 4) continue;
    ASSERT_EQ(greedy.post_json("/rpc", std::exchange(batch, Json::array()).dump()).status, 200);
  }

  scene.server.dns().map("quick.test");
  scene.origin.on("/", respond_with(200, "ok"));
  EXPECT_TRUE(succeeded(scene.client.fetch(get(scene.origin.url_as("quick.test"))), "ok"));
  EXPECT_LE(scene.server.dns().lookups().size(), kUnreservedLookups + 1);
}

TEST(Fairness, AnIdentityGetsNoMoreLookupsByReconnecting) {
  Origin origin;
  const JwtIssuer issuer;
  Server server(issuer.flags());
  for (int round = 0; round < 10; ++round) {
    RpcClient greedy(server.url(), issuer.as("greedy"));
    stall_lookups(server, greedy, ".round" + std::to_string(round) + ".test");
    wait_until("the lookups", [&] { return server.dns().lookups().size() >= kUnreservedLookups; });
  }

  server.dns().map("quick.test");
  origin.on("/", respond_with(200, "ok"));
  RpcClient modest(server.url(), issuer.as("modest"));
  EXPECT_TRUE(succeeded(modest.fetch(get(origin.url_as("quick.test"))), "ok"));
  EXPECT_EQ(server.dns().lookups().size(), kUnreservedLookups + 1);
}

}  // namespace
}  // namespace exec_server::test
