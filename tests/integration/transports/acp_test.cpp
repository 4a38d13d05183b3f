#include "tests/common/acp_connection.h"
#include "tests/integration/transports/refusal.h"

namespace exec_server::test {
namespace {

class Acp : public ::testing::Test {
 protected:
  static Json status_call(const Json& id) { return {{"id", id}, {"method", "environment/status"}}; }

  // Reads the deltas of one stream, up to its terminal frame.
  static Fetched read_stream(HttpClient& events) {
    Fetched fetched;
    for (std::size_t seq = 1;; ++seq) {
      const Json delta = next_message(events).at("params");
      EXPECT_EQ(delta.at("seq"), seq);
      fetched.body += from_base64(delta.at("deltaBase64").get_ref<const std::string&>());
      if (delta.at("done") == false) continue;
      if (!delta.at("error").is_null()) fetched.error = delta["error"].get<std::string>();
      return fetched;
    }
  }

  // The server learns that a reader has gone in its own time.
  HttpClient listen_again(const std::string& lane = {}) {
    std::optional<HttpClient> events;
    wait_until("the lane to be free",
               [&] { return events.emplace(acp.request_events(lane)).read_head().status == 200; });
    return std::move(events).value();
  }

  HttpClient http() { return HttpClient(server.url()); }

  Origin origin;
  const std::string ok = origin.on("/ok", respond_with(200, "ok"));
  Server server;
  const AcpConnection acp{server.url()};
};

TEST_F(Acp, InitializeAnswersInItsOwnResponseWithAnUnguessableId) {
  const HttpResponse response = http().post_json(
      "/acp", R"({"id":"first","method":"initialize","params":{"clientName":"test"}})");
  EXPECT_EQ(response.status, 200);
  const Json reply = Json::parse(response.body);
  EXPECT_EQ(reply.at("jsonrpc"), "2.0");
  EXPECT_EQ(reply.at("id"), "first");
  EXPECT_TRUE(reply.at("result").contains("sessionId"));
  EXPECT_GE(response.header("acp-connection-id").value_or("").size(), 22U);
  EXPECT_NE(response.header("acp-connection-id"), acp.id());
}

TEST_F(Acp, RejectedOrAbandonedInitializeLeavesNothingBehind) {
  const Server small({"--max-connections", "4"});
  for (int attempt = 0; attempt < 10; ++attempt) {
    HttpClient client(small.url());
    const HttpResponse response =
        client.post_json("/acp", R"({"id":1,"method":"initialize","params":{"clientName":7}})");
    ASSERT_EQ(response.status, 200);
    EXPECT_TRUE(is_error(Json::parse(response.body), -32602));
    EXPECT_EQ(response.header("acp-connection-id"), std::nullopt);

    client.send("POST", "/acp", {{"Content-Type", "application/json"}, {"Content-Length", "99"}},
                R"({"id":1,"method":"initialize")");
    client.stream().shutdown_write();
    EXPECT_TRUE(client.stream().closes_within());
  }
  EXPECT_EQ(AcpConnection(small.url()).close().status, 202);
}

TEST_F(Acp, EveryLaterRequestNeedsAKnownConnectionId) {
  const Fields without{{"Accept", "text/event-stream"}, {"Content-Type", "application/json"}};
  Fields unknown = without;
  unknown.emplace_back("Acp-Connection-Id", acp.id() + "0");
  for (const std::string method : {"POST", "GET", "DELETE"}) {
    const std::string body = method == "POST" ? status_call(1).dump() : "";
    EXPECT_TRUE(is_refusal(http().request(method, "/acp", without, body), 400)) << method;
    EXPECT_TRUE(is_refusal(http().request(method, "/acp", unknown, body), 404)) << method;
  }
}

TEST_F(Acp, PostIsAcceptedOnlyIfItIsOneValidMessage) {
  const HttpResponse accepted = acp.post(status_call(1));
  EXPECT_EQ(accepted.status, 202);
  EXPECT_EQ(accepted.body, "");
  EXPECT_EQ(acp.post({{"method", "unknown/notification"}}).status, 202);
  for (const char* text : {"", "{", "7", "{}", R"({"id":1,"method":7})"}) {
    EXPECT_TRUE(is_refusal(http().post_json("/acp", text, acp.headers()), 400)) << text;
  }
  EXPECT_TRUE(is_refusal(acp.post(Json::array({status_call(2)})), 501));
}

TEST_F(Acp, GetNeedsToAcceptEventsAndEchoesItsHeaders) {
  Fields headers = acp.headers();
  EXPECT_TRUE(is_refusal(http().get("/acp", headers), 406));
  headers.emplace_back("Accept", "application/json");
  EXPECT_TRUE(is_refusal(http().get("/acp", headers), 406));

  headers.back().second = "application/json, Text/Event-Stream;q=0.9";
  headers.emplace_back("Acp-Session-Id", "lane");
  HttpClient events = http();
  events.send("GET", "/acp", headers);
  const HttpResponse head = events.read_head();
  EXPECT_EQ(head.status, 200);
  EXPECT_TRUE(contains(head.header("content-type").value_or(""), "text/event-stream"));
  EXPECT_EQ(head.header("acp-connection-id"), acp.id());
  EXPECT_EQ(head.header("acp-session-id"), "lane");
}

TEST_F(Acp, SecondReaderOfOneStreamGets409UntilTheFirstLeaves) {
  for (const char* lane : {"", "lane"}) {
    HttpClient first = acp.listen(lane);
    EXPECT_TRUE(is_refusal(acp.request_events(lane).read_response(), 409));
    first.stream().close();
    HttpClient second = listen_again(lane);
    acp.post(status_call(1), lane);
    EXPECT_EQ(next_message(second).at("id"), 1);
  }
}

TEST_F(Acp, WhatCameBeforeTheGetWaitsUnderBackPressureAndIsDeliveredFirst) {
  acp.post(status_call(1));
  acp.post(status_call(2));
  acp.post(get(origin.url()).stream().as_call(3));
  Exchange exchange = origin.next();
  exchange.write("HTTP/1.1 200 OK\r\n\r\n");
  const std::string written = write_until_paused(exchange);
  exchange.close();

  HttpClient events = acp.listen();
  for (const int id : {1, 2, 3}) {
    const Json reply = next_message(events);
    EXPECT_EQ(reply.at("id"), id);
    EXPECT_EQ(reply.at("jsonrpc"), "2.0");
  }
  EXPECT_TRUE(succeeded(read_stream(events), written));
}

TEST_F(Acp, HeaderOrParamChoosesTheLane) {
  HttpClient own = acp.listen();
  HttpClient lane = acp.listen("a");
  const Params plain = get(ok).stream();
  const Params with_param = Params(plain).with("sessionId", "a");
  for (const auto& [params, header] :
       {std::pair{plain, "a"}, std::pair{with_param, ""}, std::pair{with_param, "a"}}) {
    EXPECT_EQ(acp.post(params.as_call("on the lane"), header).status, 202);
    EXPECT_EQ(next_message(lane).at("id"), "on the lane");
    EXPECT_TRUE(succeeded(read_stream(lane), "ok"));
  }
  EXPECT_TRUE(is_refusal(acp.post(with_param.as_call("torn"), "b"), 400));
  acp.post(status_call("on the connection"));
  EXPECT_EQ(next_message(own).at("id"), "on the connection");
  EXPECT_EQ(origin.requests().size(), 3U);
}

TEST_F(Acp, CancelRequestBelongsToTheConnectionWhateverLaneItNames) {
  HttpClient lane = acp.listen("a");
  for (const char* header : {"", "b"}) {
    acp.post(get(origin.url()).as_call(7), "a");
    Exchange exchange = origin.next();
    const Json params = {{"requestId", 7}, {"sessionId", "c"}};
    EXPECT_EQ(acp.post({{"method", "$/cancel_request"}, {"params", params}}, header).status, 202);
    EXPECT_TRUE(failed_as(Fetched(next_message(lane)), "cancelled"));
    EXPECT_TRUE(exchange.closes_within());
  }
}

TEST_F(Acp, SlowLaneDoesNotHoldUpAnother) {
  const HttpClient unread = acp.listen("slow");
  acp.post(get(origin.url()).stream("slow").as_call(1), "slow");
  Exchange exchange = origin.next();
  exchange.write("HTTP/1.1 200 OK\r\n\r\n");
  write_until_paused(exchange);

  const std::string body = noise(3 * MiB);
  HttpClient quick = acp.listen("quick");
  acp.post(get(origin.on("/quick", respond_with(200, body))).stream("quick").as_call(2), "quick");
  EXPECT_EQ(next_message(quick).at("id"), 2);
  EXPECT_TRUE(succeeded(read_stream(quick), body));
}

TEST_F(Acp, LaneNameIs1To128VisibleAsciiCharacters) {
  EXPECT_EQ(acp.post(status_call(1), "!~" + std::string(126, 'n')).status, 202);
  for (const std::string& name : {std::string(129, 'n'), std::string("a b"), std::string("é")}) {
    EXPECT_TRUE(is_refusal(acp.post(status_call(1), name), 400)) << name;
    EXPECT_TRUE(is_refusal(acp.request_events(name).read_response(), 400)) << name;
  }
  for (const Json& name : {Json(""), Json("a\r\nX: y"), Json(7)}) {
    EXPECT_TRUE(is_refusal(acp.post(get(ok).with("sessionId", name).as_call(1)), 400)) << name;
  }
}

TEST_F(Acp, ConnectionHasAThousandLanes) {
  HttpClient client = http();
  const auto post_on = [&](int lane) {
    return client.post_json("/acp", R"({"id":1,"method":"environment/status"})",
                            acp.headers(std::to_string(lane)));
  };
  for (int lane = 0; lane < 1000; ++lane) {
    ASSERT_EQ(post_on(lane).status, 202) << lane;
  }
  EXPECT_EQ(post_on(0).status, 202);
  const HttpResponse refused = post_on(1000);
  EXPECT_TRUE(is_refusal(refused, 429));
  EXPECT_TRUE(contains(refused.body, "lanes"));
}

TEST_F(Acp, LostReaderEndsTheStreamsThatItCarriedWithAnError) {
  HttpClient lost = acp.listen("a");
  HttpClient kept = acp.listen("b");
  acp.post(get(origin.url()).stream("carried").as_call(1), "a");
  Exchange carried = origin.next();
  acp.post(get(origin.url()).stream("elsewhere").as_call(2), "b");
  Exchange elsewhere = origin.next();
  carried.begin();
  EXPECT_EQ(next_message(lost).at("id"), 1);

  lost.stream().reset();
  EXPECT_TRUE(carried.closes_within());
  HttpClient replacement = listen_again("a");
  EXPECT_NE(read_stream(replacement).error, "");

  elsewhere.respond(200, "untouched");
  EXPECT_EQ(next_message(kept).at("id"), 2);
  EXPECT_TRUE(succeeded(read_stream(kept), "untouched"));
}

TEST_F(Acp, UnansweredCallOutlivesItsReader) {
  HttpClient lost = acp.listen();
  acp.post(get(origin.url()).as_call(1));
  Exchange exchange = origin.next();
  lost.stream().close();
  HttpClient replacement = listen_again();
  exchange.respond(200, "kept");
  EXPECT_TRUE(succeeded(Fetched(next_message(replacement)), "kept"));
}

TEST_F(Acp, DeleteCancelsTheWorkAndClosesTheStreams) {
  std::array readers{acp.listen(), acp.listen("a")};
  acp.post(get(origin.url()).as_call(1), "a");
  Exchange exchange = origin.next();
  EXPECT_EQ(acp.close().status, 202);
  EXPECT_TRUE(exchange.closes_within());
  for (HttpClient& reader : readers) {
    EXPECT_NO_THROW(reader.read_body());
  }
  EXPECT_TRUE(is_refusal(acp.post(status_call(2)), 404));
  EXPECT_TRUE(is_refusal(acp.close(), 404));
}

TEST_F(Acp, WebSocketUpgradeWorksAsOnTheRoot) {
  EXPECT_TRUE(succeeded(RpcClient(server.url() + "/acp").fetch(get(ok).stream()), "ok"));
}

}  // namespace
}  // namespace exec_server::test
