// The server's fixed times, waited out for real. The cases run side by side, so that the whole
// takes as long as the longest.

#include <thread>

#include "tests/common/acp_connection.h"
#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

class Stopwatch {
 public:
  void sleep_until(Duration elapsed) const { std::this_thread::sleep_until(start_ + elapsed); }

  // A crowded machine can make things late, but not early, if the watch starts before their cause.
  ::testing::AssertionResult shows_about(Duration expected) const {
    const Duration elapsed = Clock::now() - start_;
    if (elapsed > expected - 1s && elapsed < expected + 8s) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "it took " << elapsed / 1ms << " ms";
  }

 private:
  TimePoint start_ = Clock::now();
};

void pings_come_every_30s_and_need_no_answer() {
  const Stopwatch watch;
  Scene scene;
  for (const Duration due : {30s, 60s}) {
    EXPECT_EQ(scene.client.websocket().read_frame(1min).opcode, Opcode::ping);
    EXPECT_TRUE(watch.shows_about(due));
  }
  watch.sleep_until(80s);
  EXPECT_TRUE(scene.is_serving());
}

void slow_client_and_silent_origin_are_never_dropped() {
  Scene scene;
  const int silent = scene.client.start(get(scene.origin.url("/silent")));
  Exchange unanswered = scene.origin.next();
  Exchange large = scene.open_unframed_stream(get(scene.origin.url("/large")).stream());
  const std::string written = write_until_paused(large);

  EXPECT_FALSE(large.closes_within(75s));
  large.close();
  unanswered.respond(200, "at last");
  EXPECT_TRUE(succeeded(scene.client.collect(), written));
  EXPECT_TRUE(succeeded(scene.client.result(silent), "at last"));
}

void silent_connection_gets_30s() {
  const Server server;
  const Stopwatch watch;
  EXPECT_TRUE(dial(server.url()).closes_within(1min));
  EXPECT_TRUE(watch.shows_about(30s));
}

void trickled_headers_get_30s_in_all() {
  const Server server;
  const Stopwatch watch;
  ByteStream stream = dial(server.url());
  stream.write("GET /readyz HTTP/1.1\r\n");
  for (int line = 0; line < 10 && !stream.closes_within(4s); ++line) {
    stream.write("X-More: yes\r\n");
  }
  EXPECT_TRUE(watch.shows_about(30s));
}

void body_gets_30s_of_silence() {
  const Server server;
  HttpClient http(server.url());
  http.send("POST", "/rpc", {{"Content-Type", "application/json"}, {"Content-Length", "9"}}, "[");
  EXPECT_FALSE(http.stream().closes_within(20s));
  const Stopwatch watch;
  http.stream().write("1");
  EXPECT_TRUE(http.stream().closes_within(1min));
  EXPECT_TRUE(watch.shows_about(30s));
}

void rpc_call_may_take_longer_than_its_headers() {
  Scene scene({}, {}, Transport::rpc);
  Exchange stream = scene.open_stream();
  const int id = scene.client.start(get(scene.origin.url()));
  Exchange exchange = scene.origin.next();
  EXPECT_FALSE(exchange.closes_within(40s));
  exchange.respond(200, "at last");
  stream.end();
  EXPECT_TRUE(succeeded(scene.client.result(id), "at last"));
  EXPECT_TRUE(succeeded(scene.client.collect(), ""));
}

void session_can_be_resumed_for_80s() {
  Server server;
  const Json early = RpcClient(server).session().at("sessionId");
  const Json late = RpcClient(server).session().at("sessionId");
  const Stopwatch watch;
  const auto resume = [&](const Json& id) {
    return RpcClient(server.url(), {}, Handshake::manual).initialize({{"resumeSessionId", id}});
  };
  watch.sleep_until(75s);
  EXPECT_EQ(resume(early).at("result").at("sessionId"), early);
  watch.sleep_until(84s);
  EXPECT_TRUE(is_error(resume(late), -32600, "unknown session id"));
  EXPECT_EQ(resume(early).at("result").at("sessionId"), early) << "each detachment counts anew";
}

void acp_stream_has_a_comment_every_15s() {
  const Server server;
  const AcpConnection acp(server.url());
  const Stopwatch watch;
  HttpClient events = acp.listen();
  while (events.stream().readable_within(2s)) {
    events.read_piece();
  }
  for (const Duration due : {15s, 30s, 45s}) {
    EXPECT_TRUE(events.read_piece().starts_with(":"));
    EXPECT_TRUE(watch.shows_about(due));
  }
}

void acp_connection_expires_after_80s_without_reader_or_post() {
  Origin origin;
  const Server server;
  const AcpConnection abandoned(server.url());
  const AcpConnection posting(server.url());
  const AcpConnection reading(server.url());
  const HttpClient reader = reading.listen("lane");
  const Stopwatch watch;
  abandoned.post(get(origin.url()).as_call(1));
  Exchange work = origin.next();

  const Json notification = {{"method", "initialized"}};
  watch.sleep_until(40s);
  EXPECT_EQ(posting.post(notification).status, 202);
  EXPECT_TRUE(work.closes_within(1min));
  EXPECT_TRUE(watch.shows_about(80s));
  watch.sleep_until(84s);
  EXPECT_EQ(abandoned.post(notification).status, 404);
  EXPECT_EQ(posting.post(notification).status, 202);
  EXPECT_EQ(reading.post(notification).status, 202);
}

void stdio_work_gets_10s_after_the_end_of_input() {
  Scene scene({}, {}, Transport::stdio);
  const Exchange stream = scene.open_stream();
  const int id = scene.client.start(get(scene.origin.url()));
  const Stopwatch watch;
  scene.server.input().close();
  EXPECT_TRUE(failed_as(scene.client.result(id), "shutdown"));
  EXPECT_TRUE(failed_as(scene.client.collect(), "shutdown"));
  EXPECT_TRUE(watch.shows_about(10s));
  EXPECT_EQ(scene.server.wait(), 0);
}

TEST(FixedTimes, AreKept) {
  std::vector<std::jthread> threads;
  for (void (*const check)() :
       {pings_come_every_30s_and_need_no_answer, slow_client_and_silent_origin_are_never_dropped,
        silent_connection_gets_30s, trickled_headers_get_30s_in_all, body_gets_30s_of_silence,
        rpc_call_may_take_longer_than_its_headers, session_can_be_resumed_for_80s,
        acp_stream_has_a_comment_every_15s, acp_connection_expires_after_80s_without_reader_or_post,
        stdio_work_gets_10s_after_the_end_of_input}) {
    threads.emplace_back(
        [check, number = threads.size() + 1] { EXPECT_NO_THROW(check()) << "case " << number; });
  }
}

}  // namespace
}  // namespace exec_server::test
