// Cancelling in each phase of a fetch, by each means.

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

enum class Means { cancel_request, cancel_stream, cancel_stream_notification, disconnect };

class Cancel : public ::testing::TestWithParam<Means>, protected Scene {
 protected:
  explicit Cancel(const Arguments& flags = {}) : Scene(flags) {}

  void start(Params params) {
    call_id_ = client.start(GetParam() == Means::cancel_request ? params : params.stream());
  }

  // For a call that has no reply yet. `sent` is what the error must then say.
  void cancel(bool sent) {
    const Json stream = {{"requestId", "s"}};
    switch (GetParam()) {
      case Means::cancel_request:
        client.notify("$/cancel_request", {{"requestId", call_id_}});
        break;
      case Means::cancel_stream:
        EXPECT_EQ(client.call("http/request/cancel", stream).at("result").at("cancelled"), true);
        break;
      case Means::cancel_stream_notification:
        client.notify("http/request/cancel", stream);
        break;
      case Means::disconnect:
        client.disconnect();
        client = RpcClient(server);
        return;
    }
    const Fetched fetched = client.result(call_id_);
    EXPECT_TRUE(failed_as(fetched, "cancelled"));
    EXPECT_EQ(fetched.sent, sent);
  }

  // The stream id is free, and nothing else arrives for the cancelled call.
  void TearDown() override {
    EXPECT_TRUE(succeeded(client.fetch(get(origin.on("/after", respond_with(200))).stream()), ""));
    EXPECT_TRUE(client.silent_for(0s));
  }

 private:
  int call_id_ = 0;
};

class CancelInQueue : public Cancel {
 protected:
  CancelInQueue() : Cancel({"--concurrent-requests", "1"}) {}
};

std::string name_after_means(const ::testing::TestParamInfo<Means>& info) {
  return std::array{"cancel_request", "cancel_stream", "notification", "disconnect"}.at(info.index);
}

auto every_means() {
  return ::testing::Values(Means::cancel_request, Means::cancel_stream,
                           Means::cancel_stream_notification, Means::disconnect);
}

INSTANTIATE_TEST_SUITE_P(By, Cancel, every_means(), name_after_means);
INSTANTIATE_TEST_SUITE_P(By, CancelInQueue, every_means(), name_after_means);

TEST_P(CancelInQueue, NeverReachesTheOrigin) {
  client.start(get(origin.url("/first")));
  Exchange first = origin.next();
  start(get(origin.url("/queued")));
  cancel(false);
  if (GetParam() != Means::disconnect) {
    first.respond(200);
    EXPECT_EQ(Fetched(client.receive()).status, 200);
  }
  EXPECT_TRUE(is_serving());
  EXPECT_EQ(origin.requests().size(), 2U);
}

TEST_P(Cancel, WhileResolving) {
  server.dns().stall("slow.test");
  start(get(origin.url_as("slow.test")));
  server.dns().wait_for_lookup("slow.test");
  cancel(false);
  EXPECT_TRUE(is_serving());
  server.dns().map("slow.test");
  EXPECT_TRUE(client.silent_for(glance));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_P(Cancel, WhileConnecting) {
  // The kernel ignores a connection attempt while the backlog is full.
  const Port full;
  full.listen(0);
  const ByteStream filler = dial(full.url());
  start(get(full.url()));
  EXPECT_TRUE(is_serving());
  cancel(false);
}

TEST_P(Cancel, DuringTheTlsHandshake) {
  const Port silent;
  silent.listen();
  start(get("https://" + silent.authority()));
  ByteStream peer = silent.accept();
  EXPECT_NE(peer.read_some(), "");
  cancel(false);
  EXPECT_TRUE(peer.closes_within());
}

TEST_P(Cancel, WhileUploading) {
  const Port deaf;
  deaf.listen();
  start(post(deaf.url(), std::string(8 * MiB, 'x')));
  ByteStream peer = deaf.accept();
  EXPECT_EQ(read_request_head(peer).method, "POST");
  cancel(true);
  EXPECT_TRUE(peer.closes_within());
}

TEST_P(Cancel, InTheMiddleOfTheHeaders) {
  start(get(origin.url()));
  Exchange exchange = origin.next();
  exchange.write("HTTP/1.1 200 OK\r\nContent-");
  cancel(true);
  EXPECT_TRUE(exchange.closes_within());
}

TEST_P(Cancel, OnALaterHop) {
  start(get(origin.on("/first", redirect_to("/second"))));
  Exchange second = origin.next();
  cancel(true);
  EXPECT_TRUE(second.closes_within());
}

class CancelTarget : public ::testing::Test, protected Scene {};

TEST_F(CancelTarget, BufferedCallIsCancelledInItsBodyByItsOwnIdOnly) {
  client.send_text(get(origin.url()).with("requestId", "shared").as_call("7").dump());
  Exchange exchange = origin.next();
  exchange.begin();
  exchange.chunk("part");

  client.notify("$/cancel_request", {{"requestId", 7}});
  EXPECT_EQ(client.call("http/request/cancel", {{"requestId", "shared"}}).at("result"),
            Json({{"cancelled", false}}));
  EXPECT_TRUE(client.silent_for(0s));

  client.notify("$/cancel_request", {{"requestId", "7"}});
  EXPECT_TRUE(failed_as(Fetched(client.reply("7")), "cancelled"));
  EXPECT_TRUE(exchange.closes_within());
}

TEST_F(CancelTarget, OtherStreamsAndOtherClientsAreUntouched) {
  Exchange kept = open_stream("kept");
  Exchange dropped = open_stream("dropped");
  RpcClient stranger(server);
  EXPECT_EQ(stranger.call("http/request/cancel", {{"requestId", "kept"}}).at("result"),
            Json({{"cancelled", false}}));
  EXPECT_TRUE(succeeded(stranger.fetch(get(origin.on("/", respond_with(200))).stream("kept")), ""));

  client.notify("http/request/cancel", {{"requestId", "dropped"}});
  EXPECT_TRUE(failed_as(client.collect("dropped"), "cancelled"));
  kept.chunk("still here");
  kept.end();
  EXPECT_TRUE(succeeded(client.collect("kept"), "still here"));
}

TEST_F(CancelTarget, MustBeNamed) {
  EXPECT_TRUE(is_error(client.call("http/request/cancel"), -32602, "requestId"));
}

}  // namespace
}  // namespace exec_server::test
