// The server's fixed times, on a clock that the test moves.

#include "tests/common/acp_connection.h"
#include "tests/common/fake_clock.h"
#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

// Real time passes too, so "not yet" is checked this long before a time is up.
constexpr Duration margin = 5s;

struct FixedTimes : ::testing::Test {
  // The round trip lets the server first act on all that came before the jump.
  void pass(const Server& server, Duration time) {
    HttpClient(server.url()).get("/readyz");
    clock.advance(time);
  }

  // That the peer closes `stream` when `time` has passed, and not before.
  void expect_closed_after(const Server& server, ByteStream& stream, Duration time) {
    pass(server, time - margin);
    EXPECT_FALSE(stream.closes_within(glance));
    pass(server, margin);
    EXPECT_TRUE(stream.closes_within(margin));
  }

  FakeClock clock;
};

TEST_F(FixedTimes, PingsComeEvery30sAndNeedNoAnswer) {
  Scene scene({}, clock.applied_to());
  for (int count = 0; count < 3; ++count) {
    pass(scene.server, 30s - margin);
    EXPECT_THROW(scene.client.websocket().read_frame(glance), TimedOut);
    pass(scene.server, margin);
    EXPECT_EQ(scene.client.websocket().read_frame(margin).opcode, Opcode::ping);
  }
  EXPECT_TRUE(scene.is_serving());
}

TEST_F(FixedTimes, ASlowClientAndASilentOriginAreNeverDropped) {
  Scene scene({}, clock.applied_to());
  const int silent = scene.client.start(get(scene.origin.url("/silent")));
  Exchange unanswered = scene.origin.next();
  Exchange large = scene.open_unframed_stream(get(scene.origin.url("/large")).stream());
  const std::string written = write_until_paused(large);

  pass(scene.server, 1h);
  EXPECT_FALSE(large.closes_within(glance));
  large.close();
  unanswered.respond(200, "at last");
  EXPECT_TRUE(succeeded(scene.client.collect(), written));
  EXPECT_TRUE(succeeded(scene.client.result(silent), "at last"));
}

TEST_F(FixedTimes, AnIdleConnectionToAnOriginIsKeptFor118s) {
  Scene scene({}, clock.applied_to());
  const std::string url = scene.origin.on("/ok", respond_with(200, "ok"));
  const auto connections_after = [&](Duration idle) {
    pass(scene.server, idle);
    EXPECT_TRUE(succeeded(scene.client.fetch(get(url)), "ok"));
    return scene.origin.connections();
  };
  EXPECT_EQ(connections_after(0s), 1U);
  EXPECT_EQ(connections_after(118s - margin), 1U);
  EXPECT_EQ(connections_after(118s + margin), 2U);
}

TEST_F(FixedTimes, AnUnusedPoolIsClosedAfter118s) {
  Scene scene({}, clock.applied_to());
  const int id = scene.client.start(get(scene.origin.url()));
  Exchange exchange = scene.origin.next();
  exchange.stream().write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
  EXPECT_TRUE(succeeded(scene.client.result(id), "ok"));
  expect_closed_after(scene.server, exchange.stream(), 118s);
}

TEST_F(FixedTimes, ASilentConnectionGets30s) {
  const Server server({}, clock.applied_to());
  ByteStream stream = dial(server.url());
  expect_closed_after(server, stream, 30s);
}

TEST_F(FixedTimes, TrickledHeadersGet30sInAll) {
  const Server server({}, clock.applied_to());
  ByteStream stream = dial(server.url());
  stream.write("GET /readyz HTTP/1.1\r\n");
  for (int line = 0; line < 5; ++line) {
    pass(server, 4s);
    stream.write("X-More: yes\r\n");
  }
  expect_closed_after(server, stream, 10s);
}

TEST_F(FixedTimes, ABodyGets30sOfSilence) {
  const Server server({}, clock.applied_to());
  HttpClient http(server.url());
  http.send("POST", "/rpc", {{"Content-Type", "application/json"}, {"Content-Length", "9"}}, "[");
  pass(server, 20s);
  http.stream().write("1");
  expect_closed_after(server, http.stream(), 30s);
}

TEST_F(FixedTimes, AnRpcCallMayTakeLongerThanItsHeaders) {
  Scene scene({}, clock.applied_to(), Transport::rpc);
  Exchange stream = scene.open_stream();
  const int id = scene.client.start(get(scene.origin.url()));
  Exchange exchange = scene.origin.next();
  pass(scene.server, 40s);
  EXPECT_FALSE(exchange.closes_within(glance));
  exchange.respond(200, "at last");
  stream.end();
  EXPECT_TRUE(succeeded(scene.client.result(id), "at last"));
  EXPECT_TRUE(succeeded(scene.client.collect(), ""));
}

TEST_F(FixedTimes, ASessionCanBeResumedFor80s) {
  Server server({}, clock.applied_to());
  const Json early = RpcClient(server).session().at("sessionId");
  const Json late = RpcClient(server).session().at("sessionId");
  const auto resume = [&](const Json& id) {
    return RpcClient(server.url(), {}, Handshake::manual).initialize({{"resumeSessionId", id}});
  };

  pass(server, 80s - margin);
  EXPECT_EQ(resume(early).at("result").at("sessionId"), early);
  pass(server, margin);
  EXPECT_TRUE(is_error(resume(late), -32600, "unknown session id"));
  EXPECT_EQ(resume(early).at("result").at("sessionId"), early) << "each detachment counts anew";
}

TEST_F(FixedTimes, AnAcpStreamHasACommentEvery15s) {
  const Server server({}, clock.applied_to());
  const AcpConnection acp(server.url());
  HttpClient events = acp.listen();
  for (int count = 0; count < 3; ++count) {
    pass(server, 15s - margin);
    EXPECT_FALSE(events.stream().readable_within(glance));
    pass(server, margin);
    EXPECT_TRUE(events.read_piece(margin).starts_with(":"));
  }
}

TEST_F(FixedTimes, AnAcpConnectionExpiresAfter80sWithoutReaderOrPost) {
  Origin origin;
  const Server server({}, clock.applied_to());
  const AcpConnection abandoned(server.url());
  const AcpConnection posting(server.url());
  const AcpConnection reading(server.url());
  const HttpClient reader = reading.listen("lane");
  abandoned.post(get(origin.url()).as_call(1));
  Exchange work = origin.next();
  const Json notification = {{"method", "initialized"}};

  pass(server, 40s);
  EXPECT_EQ(posting.post(notification).status, 202);
  expect_closed_after(server, work.stream(), 40s);
  EXPECT_EQ(abandoned.post(notification).status, 404);
  EXPECT_EQ(posting.post(notification).status, 202);
  EXPECT_EQ(reading.post(notification).status, 202);
}

TEST_F(FixedTimes, StdioWorkGets10sAfterTheEndOfInput) {
  Scene scene({}, clock.applied_to(), Transport::stdio);
  const Exchange stream = scene.open_stream();
  const int id = scene.client.start(get(scene.origin.url()));
  // A last line without its newline is answered once the end of input has been seen.
  scene.server.input().write(R"({"id":"last","method":"environment/status"})");
  scene.server.input().close();
  scene.client.reply("last");

  clock.advance(10s - margin);
  EXPECT_TRUE(scene.client.silent_for(glance));
  clock.advance(margin);
  EXPECT_TRUE(failed_as(scene.client.result(id, margin), "shutdown"));
  EXPECT_TRUE(failed_as(scene.client.collect(), "shutdown"));
  EXPECT_EQ(scene.server.wait(), 0);
}

}  // namespace
}  // namespace exec_server::test
