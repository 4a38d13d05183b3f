// The core behaviours, which must not depend on how messages travel.

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

class AnyTransport : public ::testing::TestWithParam<Transport>, protected Scene {
 protected:
  AnyTransport() : Scene({}, {}, GetParam()) {}

  // A stream whose origin has been paused, because the client has read nothing since the reply.
  std::pair<Exchange, std::string> open_paused_stream() {
    Exchange exchange = open_unframed_stream(get(origin.url("/large")).stream());
    std::string written = write_until_paused(exchange);
    return {std::move(exchange), std::move(written)};
  }
};

// One call can refer to another only where they share a session, which over /rpc they do not.
class AnySession : public AnyTransport {};

std::string name_after_transport(const ::testing::TestParamInfo<Transport>& info) {
  return transport_name(info.param);
}

INSTANTIATE_TEST_SUITE_P(Over, AnyTransport,
                         ::testing::Values(Transport::websocket, Transport::stdio, Transport::acp,
                                           Transport::rpc),
                         name_after_transport);
INSTANTIATE_TEST_SUITE_P(Over, AnySession,
                         ::testing::Values(Transport::websocket, Transport::stdio, Transport::acp),
                         name_after_transport);

TEST_P(AnyTransport, BufferedPostGoesOutAndComesBackWhole) {
  const std::string upload = noise(300 * KiB, 1);
  const std::string download = noise(2 * MiB + 1, 2);
  const std::string url = origin.on("/mcp", respond_with(201, download, {{"X-Reply", "yes"}}));

  const Fetched fetched = client.fetch(post(url + "?case=buffered", upload).header("X-Ask", "a"));

  EXPECT_TRUE(succeeded(fetched, download));
  EXPECT_EQ(fetched.status, 201);
  EXPECT_EQ(fetched.header("x-reply"), "yes");
  EXPECT_EQ(fetched.url, url + "?case=buffered");
  const HttpRequest request = origin.last_request();
  EXPECT_EQ(request.method, "POST");
  EXPECT_EQ(request.target, "/mcp?case=buffered");
  EXPECT_EQ(request.header("x-ask"), "a");
  EXPECT_TRUE(request.body == upload);
}

TEST_P(AnyTransport, StreamRepliesAtTheHeadersAndThenSendsEachPieceAsItComes) {
  const int id = client.start(get(origin.url()).stream());
  Exchange exchange = origin.next();
  exchange.begin(200, {{"Content-Type", "text/event-stream"}});
  const Fetched head = client.result(id);
  EXPECT_EQ(head.reply.at("result").at("bodyBase64"), "");
  EXPECT_EQ(head.header("content-type"), "text/event-stream");

  int seq = 0;
  const auto delta = [&](const std::string& bytes, bool done) {
    return Json({{"requestId", "s"},
                 {"seq", ++seq},
                 {"deltaBase64", to_base64(bytes)},
                 {"done", done},
                 {"error", nullptr}});
  };
  for (const char* piece : {"data: 1\n\n", "data: 2\n\n", "x"}) {
    exchange.chunk(piece);
    const Json message = client.receive();
    EXPECT_EQ(message.at("method"), "http/request/bodyDelta");
    EXPECT_EQ(message.at("params"), delta(piece, false));
  }
  exchange.end();
  EXPECT_EQ(client.receive().at("params"), delta("", true));
}

TEST_P(AnyTransport, LargeStreamArrivesInOrder) {
  const std::string body = noise(5 * MiB + 3);
  EXPECT_TRUE(succeeded(client.fetch(get(origin.on("/", respond_with(200, body))).stream()), body));
}

TEST_P(AnyTransport, TimeoutAppliesOnlyWhenGiven) {
  const int patient = client.start(get(origin.url("/patient")));
  Exchange late = origin.next();
  EXPECT_FALSE(late.closes_within(100ms));
  late.respond(200, "late");
  EXPECT_TRUE(succeeded(client.result(patient), "late"));

  EXPECT_TRUE(failed_as(client.fetch(get(origin.url("/hasty")).with("timeoutMs", 10)), "timeout"));
}

TEST_P(AnyTransport, CutStreamDeliversItsBytesAndThenAnError) {
  const Fetched fetched = client.fetch(
      get(origin.on("/", send_raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart"))).stream());
  EXPECT_EQ(fetched.body, "part");
  EXPECT_TRUE(failed_as(fetched, "truncated"));
}

TEST_P(AnyTransport, HungOriginDelaysNothingElse) {
  const int hung = client.start(get(origin.url("/hung")));
  Exchange exchange = origin.next();
  EXPECT_TRUE(is_serving());
  EXPECT_EQ(client.call("environment/status").at("result").at("status"), "ready");
  exchange.respond(200, "at last");
  EXPECT_TRUE(succeeded(client.result(hung), "at last"));
}

TEST_P(AnyTransport, LeavingCancelsAllWork) {
  Exchange streaming = open_stream();
  client.start(get(origin.url("/unanswered")));
  Exchange unanswered = origin.next();
  client.disconnect();
  EXPECT_TRUE(streaming.closes_within());
  EXPECT_TRUE(unanswered.closes_within());
}

TEST_P(AnyTransport, ClientThatStopsReadingPausesTheOriginAndLosesNothing) {
  auto [exchange, written] = open_paused_stream();
  exchange.close();
  EXPECT_TRUE(succeeded(client.collect(), written));
}

TEST_P(AnyTransport, LeavingWhilePausedClosesTheOrigin) {
  auto paused = open_paused_stream();
  client.disconnect();
  EXPECT_TRUE(paused.first.closes_within());
}

TEST_P(AnyTransport, MaxRequestTimeCapsEveryFetch) {
  Scene capped({"--max-request-time", "50ms"}, {}, GetParam());
  const std::string url = capped.origin.url();
  for (const Params& params : {get(url), get(url).with("timeoutMs", 600'000), get(url).stream()}) {
    const Fetched fetched = capped.client.fetch(params);
    EXPECT_TRUE(failed_as(fetched, "timeout"));
    EXPECT_TRUE(contains(fetched.error, "--max-request-time"));
  }
}

TEST_P(AnySession, StreamIdIsReservedFromAcceptanceToTheTerminalFrame) {
  const std::string quick = origin.on("/quick", respond_with(200, "quick"));
  const auto expect_reserved = [&] {
    const Fetched refused = client.fetch(get(quick).stream("taken"));
    EXPECT_EQ(refused.code, -32602);
    EXPECT_EQ(refused.error, "http/request streamResponse requestId `taken` is already active");
    EXPECT_TRUE(succeeded(client.fetch(get(quick).with("requestId", "taken")), "quick"));
  };

  const int id = client.start(get(origin.url("/held")).stream("taken"));
  Exchange exchange = origin.next();
  expect_reserved();
  exchange.begin();
  EXPECT_EQ(client.result(id).status, 200);
  expect_reserved();
  exchange.chunk("first");
  exchange.end();
  EXPECT_TRUE(succeeded(client.collect("taken"), "first"));
  EXPECT_TRUE(succeeded(client.fetch(get(quick).stream("taken")), "quick"));
}

TEST_P(AnySession, CancelEndsAStreamWithOneTerminalFrame) {
  Exchange exchange = open_stream();
  exchange.chunk("so far");
  EXPECT_EQ(client.read(6), "so far");

  const Json target = {{"requestId", "s"}};
  EXPECT_EQ(client.call("http/request/cancel", target).at("result"), Json({{"cancelled", true}}));
  EXPECT_TRUE(failed_as(client.collect(), "cancelled"));
  EXPECT_TRUE(exchange.closes_within());
  EXPECT_EQ(client.call("http/request/cancel", target).at("result"), Json({{"cancelled", false}}));
}

TEST_P(AnySession, CancelRequestEndsAnUnansweredCall) {
  const int id = client.start(get(origin.url()));
  Exchange exchange = origin.next();
  client.notify("$/cancel_request", {{"requestId", id}});
  EXPECT_TRUE(failed_as(client.result(id), "cancelled"));
  EXPECT_TRUE(exchange.closes_within());
}

TEST_P(AnySession, CancelIsHeardFromAClientThatReadsNothing) {
  auto [exchange, written] = open_paused_stream();
  client.notify("http/request/cancel", {{"requestId", "s"}});
  EXPECT_TRUE(exchange.closes_within());
  const Fetched rest = client.collect();
  EXPECT_TRUE(failed_as(rest, "cancelled"));
  EXPECT_TRUE(written.starts_with(rest.body));
}

TEST_P(AnySession, WindowHoldsAStreamUntilItGetsCredit) {
  client.start(
      get(origin.on("/", respond_with(200, "0123456789"))).stream().with("windowBytes", 4));
  EXPECT_EQ(client.read(4), "0123");
  client.notify("http/request/credit", {{"requestId", "s"}, {"bytes", 6}});
  EXPECT_TRUE(succeeded(client.collect(), "456789"));
}

}  // namespace
}  // namespace exec_server::test
