#include <csignal>
#include <thread>

#include "tests/common/harness.h"
#include "tests/integration/client/flood.h"

namespace exec_server::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The status and the kind, such as "403 denied".
std::string verdict(const HttpResponse& response) {
  return std::to_string(response.status) + " " +
         response.header("exec-server-error-kind").value_or("from the origin");
}

Server bridge_to(const std::string& base, const Server& server, Arguments flags = {}) {
  flags.insert(flags.begin(), {"bridge", "--to", base, "--server", server.url()});
  return Server(flags);
}

class BridgeCommand : public testing::Test {
 protected:
  // Has `tool` ask for something, and the origin answer with a head alone.
  Exchange begin_stream() {
    tool.send("GET", "/events");
    Exchange exchange = origin.next();
    exchange.begin(200, {{"content-type", "text/event-stream"}});
    EXPECT_EQ(tool.read_head().status, 200);
    return exchange;
  }

  std::string probe() {
    origin.on("/base/ok", respond_with(200));
    return verdict(HttpClient(bridge.url()).get("/ok"));
  }

  Origin origin;
  Server server;
  Server bridge = bridge_to(origin.url("/base"), server);
  HttpClient tool{bridge.url()};
};

TEST_F(BridgeCommand, PassesAllButHopByHopHeadersUnchanged) {
  const std::string packed = gzipped(noise(100 * KiB));
  origin.on("/base/a%2Fb", respond_with(207, packed,
                                        {{"set-cookie", "a=1"},
                                         {"set-cookie", "b=2"},
                                         {"content-encoding", "gzip"},
                                         {"keep-alive", "timeout=5"}}));
  const auto response = tool.request(
      "PROPFIND", "/a%2Fb?q=1",
      {{"x-two", "1"}, {"x-two", ""}, {"connection", "x-hop"}, {"x-hop", "1"}}, packed);
  EXPECT_EQ(response.status, 207);
  EXPECT_TRUE(response.body == packed);
  EXPECT_THAT(response.header_values("set-cookie"), ElementsAre("a=1", "b=2"));
  EXPECT_EQ(response.header("content-encoding"), "gzip");
  EXPECT_EQ(response.header("keep-alive"), std::nullopt);

  const HttpRequest seen = origin.last_request();
  EXPECT_THAT(seen.head, testing::StartsWith("PROPFIND /base/a%2Fb?q=1 "));
  EXPECT_TRUE(seen.body == packed);
  EXPECT_THAT(seen.header_values("x-two"), ElementsAre("1", ""));
  EXPECT_EQ(seen.header("host"), origin.authority());
  EXPECT_EQ(seen.header("x-hop"), std::nullopt);
  EXPECT_EQ(seen.header("accept-encoding"), std::nullopt);
}

TEST_F(BridgeCommand, KeepsAConnectionInStepThroughEveryKindOfMessage) {
  origin.on("/base", [](Exchange& exchange) { exchange.respond(200, exchange.request().body); });
  origin.on("/base/sized", respond_with(200, "12345"));
  origin.on("/base/none", respond_with(204));
  origin.on("/base/moved", redirect_to("/base/new?x=1"));
  EXPECT_EQ(tool.request("HEAD", "/sized").header("content-length"), "5");
  EXPECT_EQ(tool.get("/none").status, 204);
  EXPECT_EQ(tool.get("/moved").header("location"), bridge.url() + "/new?x=1");
  tool.stream().write(
      "POST / HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n"
      "GET /sized HTTP/1.1\r\nhost: localhost\r\n\r\n");
  EXPECT_EQ(tool.read_response().body, "ab");
  EXPECT_EQ(tool.read_response().body, "12345");
}

TEST_F(BridgeCommand, EventsAreLiveAndAHangUpCancels) {
  Exchange exchange = begin_stream();
  exchange.chunk("data: one\n\n");
  EXPECT_EQ(tool.read_event(), "one");
  tool.stream().close();
  EXPECT_TRUE(exchange.closes_within());

  HttpClient impatient(bridge.url());
  impatient.send("GET", "/hung");
  Exchange hung = origin.next();
  impatient.stream().close();
  EXPECT_TRUE(hung.closes_within());
}

TEST_F(BridgeCommand, ASlowToolSlowsOnlyItself) {
  tool.send("GET", "/flood");
  Exchange exchange = origin.next();
  const std::size_t taken = flood_until_stalled(exchange);
  EXPECT_LT(taken, kFloodSize);
  EXPECT_EQ(probe(), "200 from the origin");
  const std::jthread rest([&] { exchange.write(std::string(kFloodSize - taken, 'x')); });
  EXPECT_EQ(tool.read_response().body.size(), kFloodSize);
}

TEST_F(BridgeCommand, ACutBodyNeverLooksWhole) {
  Exchange exchange = begin_stream();
  exchange.chunk("half");
  exchange.close();
  EXPECT_EQ(tool.read_piece(), "half");
  EXPECT_THROW(tool.read_piece(), Closed);
  bridge.wait_for_error_text("/base/events was cut off");
}

TEST_F(BridgeCommand, StoppingCutsOpenResponses) {
  Exchange exchange = begin_stream();
  EXPECT_EQ(bridge.stop(), 0);
  EXPECT_THROW(tool.read_piece(), Closed);
  EXPECT_EQ(bridge.output().read_to_end(), "");
}

TEST_F(BridgeCommand, OutlivesARestartOfTheServer) {
  Exchange exchange = begin_stream();
  server.signal(SIGKILL);
  EXPECT_THROW(tool.read_piece(), Closed);
  server.wait();
  EXPECT_EQ(probe(), "502 unavailable");
  const Server restarted({"--listen", server.url()});
  EXPECT_EQ(probe(), "200 from the origin");
}

TEST_F(BridgeCommand, AFailureHasAStatusAKindAndAReason) {
  const Port closed;
  const auto ask = [](const Server& through) { return HttpClient(through.url()).get("/"); };
  const auto refused = ask(bridge_to(closed.url(), server));
  EXPECT_EQ(verdict(refused), "502 connect");
  EXPECT_THAT(refused.body, HasSubstr(closed.authority()));
  EXPECT_EQ(verdict(ask(bridge_to(origin.url(), server, {"--max-time", "20ms"}))), "504 timeout");
  const Server strict({"--allow", closed.authority()});
  EXPECT_EQ(verdict(ask(bridge_to(origin.url(), strict))), "403 denied");
}

TEST_F(BridgeCommand, RefusesPagesAndPathsThatLeaveTheBase) {
  const auto ask = [&](const std::string& target, const Fields& headers) {
    return verdict(HttpClient(bridge.url()).get(target, headers));
  };
  EXPECT_EQ(ask("/", {{"host", "rebound.test"}}), "403 denied");
  EXPECT_EQ(ask("/", {{"origin", "https://page.test"}}), "403 denied");
  EXPECT_EQ(ask("/%2e%2e/secret", {}), "403 denied");
  EXPECT_EQ(ask(origin.url("/secret"), {}), "400 invalid_request");
  EXPECT_EQ(ask("/a b", {}), "400 invalid_request");
  EXPECT_EQ(origin.connections(), 0);
}

TEST_F(BridgeCommand, TakesItsOwnUrlInAbsoluteFormAndSendsADate) {
  origin.on("/base/a", send_raw("HTTP/1.1 204 Fine\r\n\r\n"));
  const auto response = tool.get(bridge.url() + "/a?b");
  EXPECT_EQ(response.status, 204);
  EXPECT_THAT(origin.last_request().head, testing::StartsWith("GET /base/a?b "));
  const auto date =
      testing::Optional(testing::MatchesRegex("[A-Z].., [0-9]{2} [A-Z].. 2... ..:..:.. GMT"));
  EXPECT_THAT(response.header("date"), date);

  const auto ready = HttpClient(server.url()).get("HTTP://localhost/readyz?x");
  EXPECT_EQ(ready.status, 200);
  EXPECT_THAT(ready.header("date"), date);
}

TEST_F(BridgeCommand, ConnectionsHaveALimit) {
  const Server limited = bridge_to(origin.url(), server, {"--max-connections", "1"});
  const HttpClient first(limited.url());
  EXPECT_EQ(verdict(HttpClient(limited.url()).get("/")), "503 overloaded");
}

TEST_F(BridgeCommand, SaysWhenItIsOutOfDescriptors) {
  const Server limited({"bridge", "--to", origin.url(), "--server", server.url()},
                       {.soft_descriptor_limit = 32, .hard_descriptor_limit = 32});
  origin.on("/", respond_with(200));
  std::vector<HttpClient> tools;
  HttpResponse response;
  do {
    response = tools.emplace_back(limited.url()).get("/");
  } while (response.status == 200 && tools.size() < 32);
  EXPECT_EQ(verdict(response), "503 overloaded");
  EXPECT_EQ(response.body, "the bridge is out of file descriptors\n");
}

TEST_F(BridgeCommand, DoesNotStartOnAMistake) {
  const auto failure = [&](Arguments flags) {
    flags.insert(flags.begin(), "bridge");
    const auto result = run_exec_server(flags);
    EXPECT_EQ(result.output, "");
    return std::to_string(result.status) + " " + result.errors;
  };
  const auto base = origin.url();
  const Port closed;
  using testing::ContainsRegex;
  EXPECT_THAT(failure({}), ContainsRegex("^2 .*--to BASE_URL"));
  EXPECT_THAT(failure({"--to", base}), ContainsRegex("^2 .*no server is named"));
  EXPECT_THAT(failure({"--to", base, "--listen", "0.0.0.0:0"}), ContainsRegex("^2 .*loopback"));
  EXPECT_THAT(failure({"--to", base, "--server", "ws://" + closed.authority()}),
              ContainsRegex("^1 .*cannot connect"));
  EXPECT_THAT(failure({"--to", base, "--server", server.url(), "--listen", origin.authority()}),
              ContainsRegex("^1 .*in use"));
}

TEST_F(BridgeCommand, ListensOnAUrlLikeTheOneThatItPrints) {
  const Server other =
      bridge_to(origin.on("/", respond_with(204)), server, {"--listen", "http://127.0.0.1:0"});
  EXPECT_EQ(HttpClient(other.url()).get("/").status, 204);
}

}  // namespace
}  // namespace exec_server::test
