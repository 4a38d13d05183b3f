#include "tests/integration/transports/refusal.h"

namespace exec_server::test {
namespace {

class Rpc : public ::testing::Test {
 protected:
  static Json fetch_call(const Json& id, const Params& params) {
    return {{"jsonrpc", "2.0"}, {"id", id}, {"method", "http/request"}, {"params", params.json}};
  }

  Json answer_to(const std::string& text) {
    const HttpResponse response = http.post_json("/rpc", text);
    EXPECT_EQ(response.status, 200) << text.substr(0, 200);
    EXPECT_TRUE(contains(response.header("content-type").value_or(""), "application/json"));
    Json answer = Json::parse(response.body);
    for (const Json& reply : answer.is_array() ? answer : Json::array({answer})) {
      EXPECT_EQ(reply.at("jsonrpc"), "2.0");
    }
    return answer;
  }

  static Json reply_in(const Json& batch, const Json& id) {
    for (const Json& reply : batch) {
      if (reply.at("id") == id) return reply;
    }
    throw std::runtime_error("no reply to " + id.dump() + " in " + batch.dump());
  }

  void send(const Json& message) {
    http.send("POST", "/rpc", {{"Content-Type", "application/json"}}, message.dump());
  }

  Origin origin;
  const std::string ok = origin.on("/ok", respond_with(200, "ok"));
  Server server{{"--max-response-size", "100KiB"}};
  HttpClient http{server.url()};
};

TEST_F(Rpc, IdsComeBackAsSent) {
  for (const std::string id :
       {"1", "-7", "1.5", "1.50", "1e2", "null", R"("")", R"("a\"b")", "18446744073709551615"}) {
    const std::string body =
        http.post_json("/rpc", R"({"method":"environment/status","id":)" + id + "}").body;
    EXPECT_TRUE(Json::parse(body).contains("result")) << body;
    EXPECT_TRUE(contains(body, "\"id\":" + id));
  }
}

TEST_F(Rpc, ErrorExamplesOfTheSpecification) {
  const Json missing = answer_to(R"({"jsonrpc": "2.0", "method": "foobar", "id": "1"})");
  EXPECT_TRUE(is_error(missing, -32601));
  EXPECT_EQ(missing.at("id"), "1");
  for (const auto& [text, code] : std::vector<std::pair<std::string, int>>{
           {R"({"jsonrpc": "2.0", "method": "foobar, "params": "bar", "baz])", -32700},
           {R"({"jsonrpc": "2.0", "method": 1, "params": "bar"})", -32600},
           {R"([{"jsonrpc": "2.0", "method": "sum", "id": "1"}, {"jsonrpc": "2.0", "method"])",
            -32700},
           {"[]", -32600},
           {"", -32700}}) {
    const Json reply = answer_to(text);
    EXPECT_TRUE(is_error(reply, code)) << text;
    EXPECT_EQ(reply.at("id"), nullptr) << text;
  }
  for (const char* text : {"[1]", "[1,2,3]"}) {
    const Json replies = answer_to(text);
    ASSERT_TRUE(replies.is_array());
    EXPECT_EQ(replies.size(), Json::parse(text).size());
    for (const Json& reply : replies) {
      EXPECT_TRUE(is_error(reply, -32600));
      EXPECT_EQ(reply.at("id"), nullptr);
    }
  }
}

TEST_F(Rpc, MixedBatchOfTheSpecification) {
  const Json replies = answer_to("[" + fetch_call("1", get(ok)).dump() + R"(,
      {"jsonrpc": "2.0", "method": "notify_hello", "params": [7]},
      {"jsonrpc": "2.0", "method": "http/request", "params": ["GET", "by position"], "id": "2"},
      {"foo": "boo"},
      {"jsonrpc": "2.0", "method": "foo.get", "params": {"name": "myself"}, "id": "5"},
      {"jsonrpc": "2.0", "method": "environment/status", "id": "9"}])");
  EXPECT_EQ(replies.size(), 5U);
  EXPECT_TRUE(succeeded(Fetched(reply_in(replies, "1")), "ok"));
  EXPECT_TRUE(is_error(reply_in(replies, "2"), -32602));
  EXPECT_TRUE(is_error(reply_in(replies, nullptr), -32600));
  EXPECT_TRUE(is_error(reply_in(replies, "5"), -32601));
  EXPECT_EQ(reply_in(replies, "9").at("result").at("status"), "ready");
}

TEST_F(Rpc, OnlyNotificationsGet204) {
  for (const char* text : {R"({"jsonrpc": "2.0", "method": "update", "params": [1,2,3,4,5]})",
                           R"([{"method": "notify_sum"}, {"method": "notify_hello"}])"}) {
    EXPECT_EQ(http.post_json("/rpc", text).status, 204);
  }
  EXPECT_TRUE(succeeded(Fetched(answer_to(fetch_call(1, get(ok)).dump())), "ok"));
}

TEST_F(Rpc, CallsOfABatchRunAtOnce) {
  send(Json::array({fetch_call(1, get(origin.url("/1"))), fetch_call(2, get(origin.url("/2")))}));
  Exchange earlier = origin.next();
  Exchange later = origin.next();
  later.respond(200, later.request().target);
  earlier.respond(200, earlier.request().target);
  const Json replies = Json::parse(http.read_response().body);
  EXPECT_TRUE(succeeded(Fetched(reply_in(replies, 1)), "/1"));
  EXPECT_TRUE(succeeded(Fetched(reply_in(replies, 2)), "/2"));
}

TEST_F(Rpc, BatchHoldsAThousandCalls) {
  Json batch = Json::array();
  for (int id = 0; id < 1000; ++id) {
    batch.push_back({{"id", id}, {"method", "environment/status"}});
  }
  EXPECT_EQ(answer_to(batch.dump()).size(), 1000U);
  batch.insert(batch.begin(), fetch_call("one too many", get(ok)));
  EXPECT_TRUE(is_error(Json::parse(http.post_json("/rpc", batch.dump()).body), -32600, "000"));
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Rpc, BatchCannotStream) {
  const Json replies =
      answer_to(Json::array({fetch_call(1, get(ok).stream()), fetch_call(2, get(ok))}).dump());
  EXPECT_TRUE(is_error(reply_in(replies, 1), -32602, "streamResponse"));
  EXPECT_TRUE(succeeded(Fetched(reply_in(replies, 2)), "ok"));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(Rpc, BodiesOfABatchShareOneResponseLimit) {
  const std::string body(60 * KiB, 'x');
  send(Json::array({fetch_call(1, get(origin.on("/", respond_with(200, body)))),
                    fetch_call(2, get(origin.url()))}));
  const Json replies = Json::parse(http.read_response().body);
  EXPECT_EQ(replies.size(), 2U);
  std::size_t delivered = 0;
  for (const Json& reply : replies) {
    const Fetched fetched(reply);
    EXPECT_TRUE(succeeded(fetched, body) || failed_as(fetched, "too_large")) << fetched;
    delivered += fetched.body.size();
  }
  EXPECT_LE(delivered, 100 * KiB);
  for (int call = 0; call < 2; ++call) {
    EXPECT_TRUE(succeeded(Fetched(answer_to(fetch_call(1, get(origin.url())).dump())), body));
  }
}

TEST_F(Rpc, ChunkedBodyAfterExpectContinue) {
  http.send("POST", "/rpc",
            {{"Content-Type", "application/json"},
             {"Expect", "100-continue"},
             {"Transfer-Encoding", "chunked"}});
  EXPECT_EQ(http.read_head().status, 100);
  const std::string call = fetch_call(1, get(ok)).dump();
  http.stream().write(format_chunk(call.substr(0, 9)) + format_chunk(call.substr(9)) +
                      format_chunk(""));
  EXPECT_TRUE(succeeded(Fetched(Json::parse(http.read_response().body)), "ok"));
}

TEST_F(Rpc, StreamIsOneEventForEachMessageAndLeavesTheConnectionUsable) {
  send(fetch_call(1, get(ok).stream()));
  const HttpResponse head = http.read_head();
  EXPECT_EQ(head.status, 200);
  EXPECT_TRUE(contains(head.header("content-type").value_or(""), "text/event-stream"));
  std::vector<Json> events;
  while (const auto event = http.read_event()) {
    events.push_back(Json::parse(*event));
    EXPECT_EQ(events.back().at("jsonrpc"), "2.0");
  }
  ASSERT_EQ(events.size(), 3U);
  EXPECT_EQ(Fetched(events[0]).status, 200);
  EXPECT_EQ(events[1].at("params").at("deltaBase64"), to_base64("ok"));
  EXPECT_EQ(events[2].at("params").at("done"), true);
  EXPECT_TRUE(succeeded(Fetched(answer_to(fetch_call(2, get(ok)).dump())), "ok"));
}

TEST_F(Rpc, StreamThatFailsBeforeItsHeadersEndsWithThatError) {
  const Port closed;
  EXPECT_TRUE(
      failed_as(RpcClient(server, Transport::rpc).fetch(get(closed.url()).stream()), "connect"));
}

TEST_F(Rpc, HangingUpCancelsEveryCallOfABatch) {
  send(Json::array({fetch_call(1, get(origin.url())), fetch_call(2, get(origin.url()))}));
  Exchange one = origin.next();
  Exchange other = origin.next();
  http.stream().close();
  EXPECT_TRUE(one.closes_within());
  EXPECT_TRUE(other.closes_within());
}

TEST_F(Rpc, PipelinedCallWaitsItsTurn) {
  send(fetch_call(1, get(origin.url("/slow"))));
  Exchange slow = origin.next();
  send(fetch_call(2, get(ok)));
  EXPECT_FALSE(http.stream().readable_within(glance));
  slow.respond(200, "slow");
  EXPECT_TRUE(succeeded(Fetched(Json::parse(http.read_response().body)), "slow"));
  EXPECT_TRUE(succeeded(Fetched(Json::parse(http.read_response().body)), "ok"));
}

}  // namespace
}  // namespace exec_server::test
