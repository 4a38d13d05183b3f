#include <csignal>
#include <thread>

#include "tests/common/acp_connection.h"
#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

void begin_drain(Server& server) {
  server.signal(SIGTERM);
  server.wait_for_error_text("draining");
}

TEST(Drain, AnIdleServerExitsWithoutWaitingForTheTimeout) {
  for (const int signal : {SIGTERM, SIGINT}) {
    Server server({"--drain-timeout", "1h"});
    server.signal(signal);
    EXPECT_EQ(server.wait(), 0);
  }
}

TEST(Drain, SignalsUpToTheVeryEndLeaveTheExitStatusAlone) {
  const TempDir folder;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    Server server({"--audit-log", folder.path("audit"), "--exit-on-stdin-close"});
    server.signal(SIGTERM);
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!server.exits_within(0s) && std::chrono::steady_clock::now() < deadline) {
      server.signal(signal);
    }
    EXPECT_EQ(server.wait(), 0) << signal;
  }
}

TEST(Drain, IdleClientsGetClose1001AndHoldNothingUp) {
  Scene scene({"--drain-timeout", "1h"});
  HttpClient kept_alive(scene.server.url());
  ASSERT_EQ(kept_alive.get("/readyz").status, 200);
  const HttpClient silent(scene.server.url());
  const AcpConnection acp(scene.server.url());
  HttpClient events = acp.listen();

  scene.server.signal(SIGTERM);
  EXPECT_EQ(scene.server.wait(), 0);
  const CloseFrame close = scene.client.websocket().wait_for_close();
  EXPECT_EQ(close.code, 1001);
  EXPECT_TRUE(contains(close.reason, "shutting down"));
  EXPECT_EQ(events.read_event(), std::nullopt);
}

TEST(Drain, NewSessionsAreRefusedWhileOldWorkFinishes) {
  Scene scene({"--drain-timeout", "1h"});
  const int call = scene.client.start(get(scene.origin.url()));
  Exchange exchange = scene.origin.next();
  begin_drain(scene.server);

  const std::string& url = scene.server.url();
  EXPECT_EQ(HttpClient(url).get("/readyz").status, 503);
  EXPECT_EQ(WebSocket(url).handshake().status, 503);
  for (const char* door : {"/rpc", "/acp"}) {
    const HttpResponse refusal = HttpClient(url).post_json(
        door, R"({"id":1,"method":"initialize","params":{"clientName":"late"}})");
    EXPECT_EQ(refusal.status, 503) << door;
    EXPECT_EQ(Json::parse(refusal.body)["error"]["data"]["kind"], "shutdown") << door;
  }
  EXPECT_TRUE(contains(HttpClient(url).get("/metrics").body, "exec_server_draining 1\n"));

  exchange.respond(200, "in time");
  EXPECT_TRUE(succeeded(scene.client.result(call), "in time"));
  EXPECT_EQ(scene.client.websocket().wait_for_close().code, 1001);
  EXPECT_EQ(scene.server.wait(), 0);
}

TEST(Drain, ABusyClientMayAskDuringTheFirstHalfOnly) {
  Scene scene({"--drain-timeout", "4s"});
  const std::string url = scene.origin.on("/quick", respond_with(200, "ok"));
  Exchange stream = scene.open_stream();
  begin_drain(scene.server);
  EXPECT_TRUE(succeeded(scene.client.fetch(get(url)), "ok"));

  Fetched late;
  wait_until("the second half", [&] { return !(late = scene.client.fetch(get(url))).ok(); });
  EXPECT_TRUE(failed_as(late, "shutdown"));
  EXPECT_EQ(late.sent, false);
  stream.chunk("still flowing");
  EXPECT_EQ(scene.client.read(13), "still flowing");
}

TEST(Drain, ASecondSignalEndsItAtOnce) {
  Scene scene({"--drain-timeout", "1h"});
  const Exchange stream = scene.open_stream();
  begin_drain(scene.server);
  scene.server.signal(SIGTERM);
  EXPECT_EQ(scene.server.wait(), 0);
  EXPECT_TRUE(failed_as(scene.client.collect(), "shutdown"));
  EXPECT_EQ(scene.client.websocket().wait_for_close().code, 1001);
}

TEST(Drain, TheEndOfStdinEndsItAtOnceWhenAskedTo) {
  Scene scene({"--drain-timeout", "1h", "--exit-on-stdin-close"});
  const Exchange stream = scene.open_stream();
  begin_drain(scene.server);
  scene.server.input().close();
  EXPECT_EQ(scene.server.wait(), 0);
  EXPECT_TRUE(failed_as(scene.client.collect(), "shutdown"));
}

TEST(Drain, AClientThatDoesNotReadCannotKeepTheServer) {
  Scene scene({"--drain-timeout", "100ms"});
  scene.client.start(get(scene.origin.url()).stream());
  Exchange exchange = scene.origin.next();
  exchange.write("HTTP/1.1 200 OK\r\n\r\n");
  write_until_paused(exchange);
  scene.server.signal(SIGTERM);
  EXPECT_EQ(scene.server.wait(), 0);
}

class DrainOver : public ::testing::TestWithParam<Transport> {};

TEST_P(DrainOver, WorkThatFitsIsFinished) {
  Scene scene({"--drain-timeout", "1h"}, {}, GetParam());
  Exchange stream = scene.open_stream();
  begin_drain(scene.server);
  const std::string body = noise(MiB);
  stream.chunk(body.substr(0, 1000));
  EXPECT_EQ(scene.client.read(1000), body.substr(0, 1000));
  const std::jthread writer([&] {
    stream.chunk(body);
    stream.end();
  });
  EXPECT_TRUE(succeeded(scene.client.collect(), body));
  EXPECT_EQ(scene.server.wait(), 0);
}

TEST_P(DrainOver, WhatIsLeftGetsItsErrorOrTerminalFrame) {
  Scene scene({"--drain-timeout", "100ms"}, {}, GetParam());
  const Exchange stream = scene.open_stream();
  const int call = scene.client.start(get(scene.origin.url()));
  const Exchange hung = scene.origin.next();
  scene.server.signal(SIGTERM);

  const Fetched failed = scene.client.result(call);
  EXPECT_TRUE(failed_as(failed, "shutdown"));
  EXPECT_EQ(failed.sent, true);
  EXPECT_TRUE(failed_as(scene.client.collect(), "shutdown"));
  EXPECT_EQ(scene.server.wait(), 0);
  EXPECT_TRUE(contains(scene.server.errors(), "requests cut off: 2"));
}

INSTANTIATE_TEST_SUITE_P(All, DrainOver,
                         ::testing::Values(Transport::websocket, Transport::stdio, Transport::acp,
                                           Transport::rpc),
                         [](const auto& each) { return transport_name(each.param); });

TEST(AdoptSessions, AWellFormedUnknownIdIsResumedOnce) {
  const std::string id = "9c7c88d4-07a7-4289-87a5-6f0e84fdfbbf";
  Server server({"--adopt-sessions"});
  RpcClient first(server.url(), {}, Handshake::manual);
  EXPECT_TRUE(is_error(first.initialize({{"resumeSessionId", "not-a-uuid"}}), -32600, "unknown"));
  EXPECT_EQ(first.initialize({{"resumeSessionId", id}})["result"]["sessionId"], id);
  RpcClient second(server.url(), {}, Handshake::manual);
  EXPECT_TRUE(is_error(second.initialize({{"resumeSessionId", id}}), -32010));
}

}  // namespace
}  // namespace exec_server::test
