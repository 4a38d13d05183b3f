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

}  // namespace
}  // namespace exec_server::test
