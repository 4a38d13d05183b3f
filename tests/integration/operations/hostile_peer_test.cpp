// Origins and clients that try to get round a limit, or that lead libcurl astray.

#include <array>
#include <atomic>

#include "tests/common/acp_connection.h"
#include "tests/common/harness.h"
#include "tests/common/jwt.h"

namespace exec_server::test {
namespace {

TEST(HostileOrigin, A417NeverMakesUsRepeatARequest) {
  Scene scene;
  const std::string url = scene.origin.on("/", respond_with(417, "no"));
  const Fetched fetched =
      scene.client.fetch(Params("PUT", url).body(noise(2 * MiB)).header("Expect", "100-continue"));
  EXPECT_TRUE(succeeded(fetched, "no"));
  ASSERT_EQ(scene.origin.requests().size(), 1U);
  EXPECT_EQ(scene.origin.last_request().header("expect"), std::nullopt);
}

TEST(HostileOrigin, TrailersCountAgainstTheHeaderLimit) {
  Scene scene;
  std::string response = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n";
  while (response.size() < 300 * KiB) {
    response += "x: " + std::string(1000, 'y') + "\r\n";
  }
  const std::string url = scene.origin.on("/", send_raw(response + "\r\n"));
  EXPECT_TRUE(failed_as(scene.client.fetch(get(url)), "too_large"));
}

TEST(HostileOrigin, ALengthThatOverflowsDoesNotMakeACutBodyWhole) {
  Scene scene;
  const std::string url = scene.origin.on(
      "/", send_raw("HTTP/1.1 200 OK\r\nContent-Length: 9223372036854775808\r\n\r\nabc"));
  EXPECT_TRUE(failed_as(scene.client.fetch(get(url).stream()), "protocol"));
}

TEST(HostileOrigin, EveryGetOnADyingConnectionIsRetried) {
  Scene scene;
  const auto last_connection = std::make_shared<std::atomic<std::size_t>>(0);
  const std::string url = scene.origin.on("/", [last_connection](Exchange& exchange) {
    const std::size_t connection = exchange.request().connection;
    if (last_connection->exchange(connection) == connection) return exchange.close();
    exchange.respond(200, "ok");
  });
  for (int count = 0; count < 16; ++count) {
    EXPECT_TRUE(succeeded(scene.client.fetch(get(url)), "ok")) << count;
  }
}

TEST(HostileClient, StreamsThatWereAdmittedEarlyStayWithinTheMemoryLimit) {
  constexpr int kStreams = 60;
  Scene scene({"--max-memory", "1MiB"});
  std::vector<Exchange> exchanges;
  for (int index = 0; index < kStreams; ++index) {
    scene.client.start(
        get(scene.origin.url()).stream(std::to_string(index)).with("windowBytes", 0));
    exchanges.push_back(scene.origin.next());
  }
  for (Exchange& exchange : exchanges) {
    exchange.write("HTTP/1.1 200 OK\r\n\r\n" + noise(15 * KiB));
  }
  Json message;
  do {
    message = scene.client.receive();
  } while (!message.contains("params"));
  EXPECT_EQ(message["params"]["errorKind"], "overloaded");
  const std::string url = scene.origin.on("/ok", respond_with(200, "ok"));
  EXPECT_TRUE(succeeded(RpcClient(scene.server).fetch(get(url)), "ok"));
}

TEST(HostileClient, UnreadAnswersOverManyLanesStayWithinTheMemoryLimit) {
  Server server({"--max-memory", "256KiB"});
  const AcpConnection acp(server.url());
  const Json credit = {{"id", std::string(4000, 'i')},
                       {"method", "http/request/credit"},
                       {"params", {{"requestId", "s"}, {"bytes", 1}}}};
  int accepted = 0;
  for (int lane = 0; lane < 60; ++lane) {
    accepted += acp.post(credit, std::to_string(lane)).status == 202 ? 1 : 0;
  }
  EXPECT_GT(accepted, 25);
  EXPECT_LT(accepted, 35);
}

TEST(HostileClient, OneSubjectCannotHoldEverySocket) {
  const JwtIssuer issuer;
  Server server(issuer.flags({"--max-connections", "8"}));
  std::vector<HttpClient> sockets;
  for (int count = 0; count < 6; ++count) {
    ASSERT_EQ(sockets.emplace_back(server.url()).get("/metrics", issuer.as("a").headers).status,
              200);
  }
  const HttpResponse refusal = HttpClient(server.url()).get("/metrics", issuer.as("a").headers);
  EXPECT_EQ(refusal.status, 503);
  EXPECT_TRUE(contains(refusal.body, "--max-connections"));
  EXPECT_EQ(WebSocket(server.url(), issuer.as("b")).handshake().status, 101);
}

TEST(HostileClient, IdleOriginConnectionsMakeWayWhenDescriptorsAreScarce) {
  Scene scene({}, {.soft_descriptor_limit = 128, .hard_descriptor_limit = 128});
  const Exchange standing = scene.open_stream();
  std::array<Origin, 2> origins;
  for (Origin& origin : origins) {
    std::vector<int> calls;
    std::vector<Exchange> exchanges;
    for (int count = 0; count < 60; ++count) {
      calls.push_back(scene.client.start(get(origin.url())));
      exchanges.push_back(origin.next());
    }
    for (std::size_t index = 0; index < calls.size(); ++index) {
      exchanges[index].respond(200, "ok");
      EXPECT_TRUE(succeeded(scene.client.result(calls[index]), "ok"));
    }
  }
}

}  // namespace
}  // namespace exec_server::test
