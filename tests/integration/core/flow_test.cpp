// How bytes are paced: merging, windows, back-pressure and fairness.

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

class Flow : public ::testing::Test, protected Scene {
 protected:
  void grant(std::uint64_t bytes) {
    client.notify("http/request/credit", {{"requestId", "s"}, {"bytes", bytes}});
  }

  void start_with_window(const std::string& url, std::size_t window) {
    EXPECT_EQ(client.result(client.start(get(url).stream().with("windowBytes", window))).status,
              200);
  }

  // The server handles messages in order, so it has then handled all before this one.
  void wait_until_heard() {
    client.start(get(origin.url("/heard")));
    origin.next().respond(204);
  }
};

TEST_F(Flow, BurstOfTinyPiecesIsMerged) {
  const std::string body = noise(1'000'000);
  const std::string url = origin.on("/", [body](Exchange& exchange) {
    exchange.begin();
    for (std::size_t at = 0; at < body.size(); at += 100) {
      exchange.chunk(body.substr(at, 100));
    }
    exchange.end();
  });
  const TimePoint began = Clock::now();
  const Fetched fetched = client.fetch(get(url).stream());
  const auto milliseconds = static_cast<std::size_t>((Clock::now() - began) / 1ms);
  EXPECT_TRUE(succeeded(fetched, body));
  EXPECT_LE(fetched.deltas, 2 + milliseconds + body.size() / (64 * KiB));
}

TEST_F(Flow, CompressedPieceLeavesAsSoonAsItCanBeDecoded) {
  Exchange exchange = open_stream(get(origin.url()), {{"Content-Encoding", "gzip"}});
  const std::string packed = gzipped("event");
  constexpr std::size_t trailer_size = 8;
  exchange.chunk(packed.substr(0, packed.size() - trailer_size));
  EXPECT_EQ(client.read(5), "event");
  exchange.chunk(packed.substr(packed.size() - trailer_size));
  exchange.end();
  EXPECT_TRUE(succeeded(client.collect(), ""));
}

TEST_F(Flow, LargeReplyGoesInFramesUnder16MiB) {
  const std::string body(13 * MiB, 'x');
  client.start(get(origin.on("/", respond_with(200, body))));
  std::string message;
  for (bool last = false; !last;) {
    const WebSocketFrame frame = client.websocket().read_frame();
    EXPECT_LT(frame.payload.size(), 16 * MiB);
    message += frame.payload;
    last = frame.fin;
  }
  EXPECT_TRUE(succeeded(Fetched(parse_message(message)), body));
}

TEST_F(Flow, ManyStreamsAtOnceKeepTheirOwnBytes) {
  origin.on("*", [](Exchange& exchange) {
    const auto seed = static_cast<unsigned>(std::stoi(exchange.request().target.substr(1)));
    exchange.respond(200, noise(40 * KiB + seed, seed));
  });
  constexpr unsigned streams = 100;
  for (unsigned n = 0; n < streams; ++n) {
    client.start(get(origin.url("/" + std::to_string(n))).stream(std::to_string(n)));
  }
  for (unsigned n = 0; n < streams; ++n) {
    EXPECT_TRUE(succeeded(client.collect(std::to_string(n)), noise(40 * KiB + n, n)));
  }
}

TEST_F(Flow, CompressedBodyIsNotUnpackedAheadOfTheClient) {
  const std::string zeros(4 * MiB, '\0');
  for (const auto& [encoding, member] :
       Fields{{"gzip", gzipped(zeros)}, {"zstd", zstd_compressed(zeros)}}) {
    const std::size_t before = server.resident_bytes();
    Exchange exchange = open_stream(get(origin.url()), {{"Content-Encoding", encoding}});
    std::string gibibyte;
    for (int copies = 0; copies < 256; ++copies) {
      gibibyte += member;
    }
    exchange.stream().write_until_stalled(format_chunk(gibibyte), glance);
    EXPECT_FALSE(exchange.closes_within(3 * glance));
    EXPECT_LT(server.resident_bytes(), before + 64 * MiB) << encoding;

    EXPECT_TRUE(client.read(zeros.size()).starts_with(zeros));
    client.notify("http/request/cancel", {{"requestId", "s"}});
    EXPECT_TRUE(failed_as(client.collect(), "cancelled"));
  }
}

TEST_F(Flow, SmallReplyAndPongDoNotQueueBehindMegabytesOfDeltas) {
  std::vector<Exchange> exchanges;
  for (const char* id : {"a", "b"}) {
    exchanges.push_back(open_unframed_stream(get(origin.url()).stream(id)));
  }
  for (Exchange& exchange : exchanges) {
    write_until_paused(exchange);
  }
  client.websocket().send({Opcode::ping, "still there?"});
  client.send("environment/status");
  wait_until_heard();

  std::size_t ahead = 0;
  for (bool ponged = false, answered = false; !ponged || !answered;) {
    const WebSocketFrame frame = client.websocket().read_frame();
    ponged |= frame.opcode == Opcode::pong;
    answered |= frame.payload.find(R"("status":"ready")") != std::string::npos;
    ahead += frame.payload.size();
  }
  EXPECT_LT(ahead, 2 * MiB);
}

TEST_F(Flow, StreamsShareAConnectionFairly) {
  const std::string url = origin.on("/", [](Exchange& exchange) {
    exchange.begin();
    const std::string block(256 * KiB, 'x');
    while (true) {
      exchange.chunk(block);
    }
  });
  client.start(get(url).stream("first"));
  client.read(MiB, "first");
  client.result(client.start(get(url).stream("second")));
  client.read(1, "second");

  std::map<std::string, std::size_t> received;
  while (std::min(received["first"], received["second"]) < 4 * MiB) {
    const Json message = client.receive();
    if (!message.contains("params")) continue;
    const Json& delta = message["params"];
    const std::size_t total = received[delta.at("requestId").get<std::string>()] +=
        delta.at("deltaBase64").get_ref<const std::string&>().size();
    ASSERT_LT(total, 128 * MiB) << "one stream starves the other";
  }
}

TEST_F(Flow, StalledClientDoesNotSlowAnother) {
  Exchange exchange = open_unframed_stream(get(origin.url()).stream());
  write_until_paused(exchange);
  const std::string body = noise(2 * MiB);
  EXPECT_TRUE(succeeded(
      RpcClient(server).fetch(get(origin.on("/other", respond_with(200, body))).stream()), body));
}

TEST_F(Flow, WindowIsNeverExceededAndTheTerminalFrameNeedsNoCredit) {
  const std::string body = noise(300'000);
  start_with_window(origin.on("/", respond_with(200, body)), 1);
  std::string received = client.read(1);
  for (const std::size_t credit : {2U, 70'001U, 3U, 229'993U}) {
    EXPECT_TRUE(is_serving());
    EXPECT_TRUE(client.silent_for(10ms));
    grant(credit);
    const std::string more = client.read(credit);
    EXPECT_EQ(more.size(), credit);
    received += more;
  }
  EXPECT_TRUE(received == body);
  EXPECT_TRUE(succeeded(client.collect(), ""));
}

TEST_F(Flow, WindowCountsDecodedBytes) {
  const std::string body(MiB, 'x');
  start_with_window(
      origin.on("/", respond_with(200, gzipped(body), {{"Content-Encoding", "gzip"}})), 100);
  EXPECT_EQ(client.read(100).size(), 100U);
  EXPECT_TRUE(client.silent_for(glance));
  grant(body.size() - 100);
  EXPECT_TRUE(succeeded(client.collect(), body.substr(100)));
}

TEST_F(Flow, CreditAddsUpWithoutOverflowAndCanComeBeforeTheReply) {
  client.start(get(origin.url()).stream().with("windowBytes", 2));
  Exchange exchange = origin.next();
  grant(~0ULL);
  wait_until_heard();
  exchange.respond(200, "more than two");
  EXPECT_TRUE(succeeded(client.collect(), "more than two"));
}

TEST_F(Flow, ClosedWindowPausesOnlyItsOwnOrigin) {
  Exchange exchange = open_unframed_stream(get(origin.url()).stream().with("windowBytes", 10));
  const std::string written = write_until_paused(exchange);
  const std::string other = noise(2 * MiB, 1);
  EXPECT_TRUE(
      succeeded(client.fetch(get(origin.on("/o", respond_with(200, other))).stream("o")), other));

  client.notify("http/request/cancel", {{"requestId", "s"}});
  const Fetched fetched = client.collect();
  EXPECT_TRUE(failed_as(fetched, "cancelled"));
  EXPECT_EQ(fetched.body, written.substr(0, 10));
  EXPECT_TRUE(exchange.closes_within());
}

TEST_F(Flow, BytesBeforeACutWaitForCreditAndThenComeBeforeTheError) {
  start_with_window(origin.on("/", send_raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nabcdef")),
                    2);
  EXPECT_EQ(client.read(2), "ab");
  EXPECT_TRUE(client.silent_for(glance));
  grant(100);
  const Fetched rest = client.collect();
  EXPECT_EQ(rest.body, "cdef");
  EXPECT_TRUE(failed_as(rest, "truncated"));
}

TEST_F(Flow, DeadlineEndsAStreamWhoseWindowIsClosed) {
  const std::string url = origin.on("/", respond_with(200, noise(MiB)));
  const Fetched fetched =
      client.fetch(get(url).stream().with("windowBytes", 1).with("timeoutMs", 200));
  EXPECT_TRUE(failed_as(fetched, "timeout"));
  EXPECT_LE(fetched.body.size(), 1U);
}

}  // namespace
}  // namespace exec_server::test
