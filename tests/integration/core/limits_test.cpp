// Each limit is reached, refuses by name, and leaves the server in working order.

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

::testing::AssertionResult refused_by(const Fetched& fetched, std::string_view kind,
                                      std::string_view limit) {
  const ::testing::AssertionResult failed = failed_as(fetched, kind);
  return failed ? contains(fetched.error, limit) : failed;
}

std::string status_call_of_size(std::size_t size) {
  std::string text = R"({"id":"padded","method":"environment/status"})";
  text.resize(size, ' ');
  return text;
}

// The start of a frame that declares `size` bytes, masked with 'm'.
std::string frame_header_declaring(std::uint64_t size) {
  std::string header = "\x81\xff";
  for (int shift = 56; shift >= 0; shift -= 8) {
    header += static_cast<char>(size >> shift);
  }
  return header + "mmmm";
}

void expect_close(RpcClient& client, int code, std::string_view limit) {
  const CloseFrame close = client.websocket().wait_for_close();
  EXPECT_EQ(close.code, code);
  EXPECT_TRUE(contains(close.reason, limit));
}

TEST(Limit, MessageSizeCountsAllFragments) {
  Scene scene({"--max-message-size", "4KiB"});
  scene.client.send_text(status_call_of_size(4 * KiB));
  EXPECT_TRUE(scene.client.reply("padded").contains("result"));
  scene.client.websocket().send({Opcode::text, status_call_of_size(4 * KiB), false});
  scene.client.websocket().send({Opcode::continuation, " "});
  expect_close(scene.client, 1009, "--max-message-size");
}

TEST(Limit, MessageSizeIs64MiBAndIsCheckedBeforeThePayloadComes) {
  Scene scene;
  scene.client.websocket().stream().write(frame_header_declaring(64 * MiB + 1) +
                                          std::string(100, ' ' ^ 'm'));
  expect_close(scene.client, 1009, "--max-message-size");

  RpcClient client(scene.server);
  client.send_text(status_call_of_size(17 * MiB));
  EXPECT_TRUE(client.reply("padded").contains("result")) << "one frame may pass 16 MiB";
}

TEST(Limit, MessageSizeOnStdioSkipsOnlyThatLine) {
  Scene scene({"--max-message-size", "4KiB"}, {}, Transport::stdio);
  scene.client.send_text(status_call_of_size(4 * KiB));
  EXPECT_TRUE(scene.client.reply("padded").contains("result"));
  for (const std::size_t size : {4 * KiB + 1, MiB}) {
    scene.client.send_text(status_call_of_size(size));
    EXPECT_TRUE(is_error(scene.client.receive(), -32600, "--max-message-size"));
  }
  EXPECT_TRUE(scene.is_serving());
}

TEST(Limit, ResponseSizeAppliesToBufferedBodiesAfterDecoding) {
  Scene scene({"--max-response-size", "100KiB"});
  const auto fetch = [&](Handler handler) {
    return scene.client.fetch(get(scene.origin.on("/", std::move(handler))));
  };
  const std::string fits(100 * KiB, 'x');
  const std::string over = fits + "x";
  EXPECT_TRUE(succeeded(fetch(respond_with(200, fits)), fits));

  const Handler chunked = [over](Exchange& exchange) {
    exchange.begin();
    exchange.chunk(over);
  };
  for (const Handler& handler :
       {chunked, respond_with(200, over),
        respond_with(200, gzipped(over), {{"Content-Encoding", "gzip"}})}) {
    const Fetched fetched = fetch(handler);
    EXPECT_TRUE(refused_by(fetched, "too_large", "--max-response-size"));
    EXPECT_TRUE(contains(fetched.error, "stream"));
  }
  EXPECT_TRUE(succeeded(scene.client.fetch(get(scene.origin.url()).stream()), over));
  const std::string large = scene.origin.on("/large", respond_with(200, over));
  EXPECT_TRUE(succeeded(scene.client.fetch({"HEAD", large}), ""));
}

TEST(Limit, ResponseSizeIs47MiBAndADeclaredLengthIsRefusedAtOnce) {
  Scene scene;
  const int id = scene.client.start(get(scene.origin.url()));
  Exchange exchange = scene.origin.next();
  exchange.write(
      format_head("HTTP/1.1 200 OK", {{"Content-Length", std::to_string(47 * MiB + 1)}}));
  EXPECT_TRUE(refused_by(scene.client.result(id), "too_large", "47"));
  EXPECT_TRUE(exchange.closes_within());
}

TEST(Limit, OneConnectionGetsHalfOfTheMemoryAndGetsItBack) {
  Scene scene({"--max-memory", "16MiB"});
  const std::string large = scene.origin.on("/large", respond_with(200, std::string(9 * MiB, 'x')));
  const std::string body = noise(2 * MiB);
  const std::string modest = scene.origin.on("/modest", respond_with(200, body));
  for (int round = 0; round < 4; ++round) {
    EXPECT_TRUE(refused_by(scene.client.fetch(get(large)), "overloaded", "--max-memory"));
    EXPECT_TRUE(succeeded(scene.client.fetch(get(modest)), body));
  }
  EXPECT_EQ(scene.client.fetch(get(large).stream()).body.size(), 9 * MiB);
}

TEST(Limit, MemoryCountsWaitingUploadsOfAllConnections) {
  Scene scene({"--max-memory", "1MiB"});
  const Port deaf;
  deaf.listen();
  // A larger message would not fit while it arrives, which closes the connection and frees all.
  constexpr std::size_t upload_size = 11 * KiB;
  // The TLS handshake never ends, so every upload stays with the server.
  const Params upload = post("https://" + deaf.authority(), std::string(upload_size, 'x'));

  // Returns how many bytes the server took before it refused an upload.
  const auto fill = [&](RpcClient& client) {
    std::size_t taken = 0;
    for (; taken <= MiB; taken += upload_size) {
      const int id = client.start(upload);
      client.call("environment/status");
      if (client.silent_for(0s)) continue;
      EXPECT_TRUE(refused_by(client.result(id), "overloaded", "--max-memory"));
      break;
    }
    return taken;
  };
  std::array clients{RpcClient(scene.server), RpcClient(scene.server), RpcClient(scene.server)};
  const std::array taken{fill(clients[0]), fill(clients[1]), fill(clients[2])};
  EXPECT_THAT(taken, ::testing::Each(::testing::Le(MiB / 2)));
  EXPECT_LE(taken[0] + taken[1] + taken[2], MiB);
  EXPECT_LT(taken[2], taken[0]) << "the earlier connections leave less for the last";

  for (RpcClient& client : clients) {
    client.disconnect();
  }
  wait_until("the memory to come back", [&] { return static_cast<bool>(scene.is_serving()); });
}

TEST(Limit, MemoryCountsAMessageThatIsStillArriving) {
  Scene scene({"--max-memory", "4MiB"});
  WebSocket& socket = scene.client.websocket();
  socket.send({Opcode::text, "", false});
  socket.stream().write_until_stalled(
      WebSocketFrame{Opcode::continuation, std::string(3 * MiB, ' '), false}.encode(), glance);
  EXPECT_TRUE(contains(socket.wait_for_close().reason, "--max-memory"));
}

TEST(Limit, ClientThatSendsAndNeverReadsIsClosed) {
  Scene scene({"--max-memory", "8MiB"});
  Exchange sign_of_life = scene.open_stream();
  const Json call = {{"id", std::string(200, 'i')}, {"method", "environment/info"}};
  std::string calls;
  for (const std::string frame = WebSocketFrame{Opcode::text, call.dump()}.encode();
       calls.size() < 64 * KiB;) {
    calls += frame;
  }
  for (std::size_t sent = 0; !sign_of_life.closes_within(0s); sent += calls.size()) {
    ASSERT_LT(sent, 64 * MiB);
    scene.client.websocket().stream().write(calls);
  }
  const CloseFrame close = scene.client.websocket().wait_for_close();
  EXPECT_EQ(close.code, 1008);
  EXPECT_NE(close.reason, "");
  EXPECT_TRUE(RpcClient(scene.server).call("environment/status").contains("result"));
}

TEST(Limit, RequestsInFlightCountPerConnectionWithOpenStreams) {
  Scene scene({"--max-requests", "2"});
  Exchange stream = scene.open_stream();
  scene.client.start(get(scene.origin.url("/hung")));
  const std::string url = scene.origin.on("/ok", respond_with(200, "ok"));

  const Fetched refused = scene.client.fetch(get(url));
  EXPECT_TRUE(refused_by(refused, "overloaded", "--max-requests"));
  EXPECT_EQ(refused.sent, false);
  EXPECT_TRUE(succeeded(RpcClient(scene.server).fetch(get(url)), "ok"));

  EXPECT_TRUE(scene.client.call("http/request/cancel", {{"requestId", "s"}}).contains("result"));
  EXPECT_TRUE(failed_as(scene.client.collect(), "cancelled"));
  EXPECT_TRUE(succeeded(scene.client.fetch(get(url)), "ok"));
}

TEST(Limit, Connections) {
  Scene scene({"--max-connections", "2"});
  RpcClient second(scene.server);
  const HttpResponse refusal = WebSocket(scene.server.url()).handshake();
  EXPECT_EQ(refusal.status, 503);
  EXPECT_TRUE(contains(refusal.body, "--max-connections"));
  EXPECT_TRUE(scene.is_serving());
  second.disconnect();
  wait_until("a free place",
             [&] { return WebSocket(scene.server.url()).handshake().status == 101; });
}

TEST(Limit, JsonDepth) {
  Scene scene;
  const auto reply_at_depth = [&](std::size_t depth) {
    scene.client.send_text(R"({"id":0,"method":"environment/status","extra":)" +
                           std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}");
    return scene.client.receive();
  };
  EXPECT_TRUE(reply_at_depth(128).contains("result"));
  EXPECT_TRUE(is_error(reply_at_depth(129), -32600, "128"));
  EXPECT_TRUE(is_error(reply_at_depth(100'000), -32600, "128"));
}

TEST(Limit, Ids) {
  Scene scene;
  const std::string url = scene.origin.on("/", respond_with(200, "ok"));
  EXPECT_TRUE(succeeded(scene.client.fetch(get(url).stream(std::string(4 * KiB, 'i'))), "ok"));
  EXPECT_TRUE(is_error(scene.client.fetch(get(url).stream(std::string(4 * KiB + 1, 'i'))).reply,
                       -32602, "4KiB"));
  scene.client.send_text(
      Json({{"id", std::string(4 * KiB + 1, 'i')}, {"method", "environment/status"}}).dump());
  EXPECT_TRUE(is_error(scene.client.receive(), -32600, "4KiB"));
}

TEST(Limit, RequestHeadersAndUrl) {
  Scene scene;
  const std::string url = scene.origin.on("*", respond_with(200, "ok"));
  Params many = get(url);
  for (int count = 0; count < 1000; ++count) {
    many.header("x-" + std::to_string(count), "v");
  }
  EXPECT_TRUE(succeeded(scene.client.fetch(many), "ok"));
  EXPECT_EQ(scene.origin.last_request().header("x-999"), "v");
  EXPECT_TRUE(is_error(scene.client.fetch(many.header("x", "v")).reply, -32602, "000"));

  EXPECT_TRUE(
      succeeded(scene.client.fetch(get(url).header("x", std::string(255 * KiB, 'v'))), "ok"));
  EXPECT_TRUE(is_error(scene.client.fetch(get(url).header("x", std::string(256 * KiB, 'v'))).reply,
                       -32602, "256"));

  const std::string longest = url + std::string(64 * KiB - url.size(), 'p');
  EXPECT_TRUE(succeeded(scene.client.fetch(get(longest)), "ok"));
  EXPECT_TRUE(is_error(scene.client.fetch(get(longest + "p")).reply, -32602, "64"));
}

TEST(Limit, ResponseHeaders) {
  Scene scene;
  const auto fetch = [&](std::size_t count, std::size_t size) {
    const Fields headers(count, {"X", std::string(size, 'v')});
    return scene.client.fetch(get(scene.origin.on("/", respond_with(204, "", headers))));
  };
  EXPECT_EQ(fetch(1000, 1).headers.size(), 1000U);
  EXPECT_TRUE(refused_by(fetch(1001, 1), "too_large", "header"));
  EXPECT_EQ(fetch(25, 10 * KiB).headers.size(), 25U);
  EXPECT_TRUE(refused_by(fetch(26, 10 * KiB), "too_large", "header"));
  EXPECT_TRUE(refused_by(fetch(1, 300 * KiB), "too_large", "header"));
}

TEST(Limit, SoftDescriptorLimitIsRaised) {
  Scene scene({}, {.soft_descriptor_limit = 32, .hard_descriptor_limit = 512});
  for (int count = 0; count < 64; ++count) {
    scene.client.start(get(scene.origin.url()));
  }
  EXPECT_EQ(scene.origin.wait_for_requests(64).size(), 64U);
}

TEST(Limit, RunningOutOfDescriptorsFailsARequestAndNotTheServer) {
  Scene scene({}, {.hard_descriptor_limit = 64});
  std::vector<int> ids(80);
  for (int& id : ids) {
    id = scene.client.start(get(scene.origin.url("/hung")));
  }
  const Fetched refused(scene.client.receive());
  EXPECT_TRUE(refused_by(refused, "overloaded", "descriptor"));
  EXPECT_EQ(refused.sent, false);

  // Accepting must survive the shortage too.
  const ByteStream newcomer = dial(scene.server.url());
  for (const int id : ids) {
    scene.client.notify("$/cancel_request", {{"requestId", id}});
  }
  wait_until("descriptors to come back", [&] { return static_cast<bool>(scene.is_serving()); });
  EXPECT_TRUE(RpcClient(scene.server).call("environment/status").contains("result"));
}

TEST(Limit, ConcurrentRequestsQueuesInOrderWithoutChargingTheWaitToTheTimeout) {
  Scene scene({"--concurrent-requests", "1"});
  const Exchange open_stream_needs_no_slot = scene.open_stream();
  scene.client.start(get(scene.origin.url("/first")));
  Exchange first = scene.origin.next();
  const std::string url = scene.origin.on("/queued", respond_with(200, "ok"));
  const int second = scene.client.start(get(url + "?2").with("timeoutMs", 500));
  const int third = scene.client.start(get(url + "?3"));

  EXPECT_TRUE(scene.client.call("environment/status").contains("result"));
  EXPECT_TRUE(succeeded(RpcClient(scene.server).fetch(get(url + "?other")), "ok"));
  EXPECT_TRUE(scene.client.silent_for(600ms));
  first.respond(200);
  EXPECT_TRUE(succeeded(scene.client.result(second), "ok"));
  EXPECT_TRUE(succeeded(scene.client.result(third), "ok"));
  EXPECT_EQ(scene.origin.last_request().target, "/queued?3");
}

}  // namespace
}  // namespace exec_server::test
