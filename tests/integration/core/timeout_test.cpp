#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

class Timeout : public ::testing::Test, protected Scene {};

void trickle_for_ever(Exchange& exchange) {
  exchange.begin();
  while (!exchange.closes_within(5ms)) {
    exchange.chunk("x");
  }
}

TEST_F(Timeout, ZeroFailsWithoutContactingTheOrigin) {
  const Fetched fetched = client.fetch(get(origin.url()).with("timeoutMs", 0));
  EXPECT_TRUE(failed_as(fetched, "timeout"));
  EXPECT_EQ(fetched.sent, false);
  EXPECT_TRUE(is_serving());
  EXPECT_EQ(origin.connections(), 1U);
}

TEST_F(Timeout, LargestValuesDoNotOverflow) {
  for (const std::uint64_t value : {~0ULL, ~0ULL >> 1, 1ULL << 53, 1ULL << 32}) {
    const int id =
        client.start(get(origin.url()).with("timeoutMs", value).with("idleTimeoutMs", value));
    Exchange exchange = origin.next();
    EXPECT_FALSE(exchange.closes_within(10ms));
    exchange.respond(200, "ok");
    EXPECT_TRUE(succeeded(client.result(id), "ok")) << value;
  }
}

TEST_F(Timeout, ClosesTheOriginsSocketAndSaysThatTheRequestWasSent) {
  for (const char* limit : {"timeoutMs", "idleTimeoutMs"}) {
    const int id = client.start(post(origin.url(), "text").with(limit, 400));
    EXPECT_TRUE(origin.next().closes_within());
    const Fetched fetched = client.result(id);
    EXPECT_TRUE(failed_as(fetched, "timeout"));
    EXPECT_EQ(fetched.sent, true);
    EXPECT_TRUE(contains(fetched.error, limit));
    EXPECT_EQ(fetched.reply["error"]["data"]["cause"], limit);
  }
}

TEST_F(Timeout, EndsABodyThatIsStillComing) {
  Params params = get(origin.on("/", trickle_for_ever)).with("timeoutMs", 400);
  const int buffered = client.start(params);
  const Fetched streamed = client.fetch(params.stream());
  EXPECT_TRUE(failed_as(streamed, "timeout"));
  EXPECT_EQ(streamed.status, 200);
  EXPECT_NE(streamed.body, "");
  EXPECT_TRUE(failed_as(client.result(buffered), "timeout"));
}

TEST_F(Timeout, IdleLimitCountsSilenceAndNotTheTotal) {
  Exchange exchange = open_stream(get(origin.url()).with("idleTimeoutMs", 600));
  for (int piece = 0; piece < 40; ++piece) {
    ASSERT_FALSE(exchange.closes_within(20ms));
    exchange.chunk("x");
  }
  const Fetched fetched = client.collect();
  EXPECT_TRUE(failed_as(fetched, "timeout"));
  EXPECT_EQ(fetched.body, std::string(40, 'x'));
}

TEST_F(Timeout, IdleLimitDoesNotRunWhileWePause) {
  const std::string body = noise(MiB);
  const std::string url = origin.on("/", respond_with(200, body));
  const int id = client.start(get(url).stream().with("idleTimeoutMs", 500).with("windowBytes", 1));
  EXPECT_EQ(client.result(id).status, 200);
  EXPECT_EQ(client.read(1), body.substr(0, 1));
  EXPECT_TRUE(client.silent_for(700ms));
  client.notify("http/request/credit", {{"requestId", "s"}, {"bytes", body.size()}});
  EXPECT_TRUE(succeeded(client.collect(), body.substr(1)));
}

}  // namespace
}  // namespace exec_server::test
