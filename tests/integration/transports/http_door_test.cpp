// What every HTTP request to a listener goes through, whichever transport it is for.

#include "support/text.h"
#include "tests/integration/transports/refusal.h"

namespace exec_server::test {
namespace {

constexpr const char* initialize_call =
    R"({"jsonrpc":"2.0","id":1,"method":"initialize","params":{"clientName":"test"}})";

class HttpDoor : public ::testing::Test {
 protected:
  HttpClient http() { return HttpClient(server.url()); }

  HttpResponse answer_to(const std::string& bytes) {
    HttpClient client = http();
    client.stream().write(bytes);
    return client.read_response();
  }

  const std::string page = "https://app.test";
  Server server{{"--allow-origin", page}};
};

TEST_F(HttpDoor, ReadyzAnswersGetAndHeadOnOneConnection) {
  HttpClient client = http();
  EXPECT_EQ(client.request("HEAD", "/readyz").status, 200);
  EXPECT_EQ(client.get("/readyz?probe=1").status, 200);
  EXPECT_EQ(WebSocket(server.url() + "/readyz").handshake().status, 200);
}

TEST_F(HttpDoor, PipelinedRequestsAreAnsweredInOrder) {
  HttpClient client = http();
  const Fields host{{"Host", "localhost"}};
  client.stream().write(format_head("GET /readyz HTTP/1.1", host) +
                        format_head("GET /missing HTTP/1.1", host));
  EXPECT_EQ(client.read_response().status, 200);
  EXPECT_EQ(client.read_response().status, 404);
}

TEST_F(HttpDoor, ConnectionIsClosedWhenTheClientAsksOrSpeaksHttp10) {
  for (const char* request :
       {"GET /readyz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
        "GET /readyz HTTP/1.0\r\nHost: localhost\r\n\r\n"}) {
    HttpClient client = http();
    client.stream().write(request);
    EXPECT_EQ(client.read_response().status, 200);
    EXPECT_TRUE(client.stream().closes_within(10s));
  }
}

TEST_F(HttpDoor, UnknownPathIs404EvenWithTextThatWouldBreakJson) {
  for (const char* target : {"/healthz", "/readyz/", "/rpc/more", "/\"\\", "/caf\xe9"}) {
    EXPECT_TRUE(is_refusal(http().get(target), 404)) << target;
  }
  EXPECT_TRUE(is_refusal(WebSocket(server.url() + "/elsewhere").handshake(), 404));
}

TEST_F(HttpDoor, WrongMethodIs405WithAllow) {
  for (const auto& [target, allowed] :
       Fields{{"/", "GET"}, {"/readyz", "HEAD"}, {"/rpc", "POST"}, {"/acp", "DELETE"}}) {
    const HttpResponse response = http().request("PUT", target);
    EXPECT_TRUE(is_refusal(response, 405)) << target;
    EXPECT_TRUE(contains(response.header("allow").value_or(""), allowed));
  }
  EXPECT_TRUE(is_refusal(http().get("/rpc"), 405));
}

TEST_F(HttpDoor, RefusalOfHeadHasNoBody) {
  HttpClient client = http();
  EXPECT_EQ(client.request("HEAD", "/missing", {{"Connection", "close"}}).status, 404);
  EXPECT_EQ(client.stream().read_to_end(), "");
}

TEST_F(HttpDoor, MalformedRequestIs400) {
  const std::string start =
      "POST /rpc HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n";
  for (const std::string& bytes : std::vector<std::string>{
           "not http\r\n\r\n", "GET /readyz HTTP/1.1\r\n\r\n",
           "GET /readyz HTTP/3.7\r\nHost: localhost\r\n\r\n", start + "no colon\r\n\r\n",
           start + "Space : before\r\n\r\n", start + "Host: again\r\n\r\n",
           start + "Content-Length: -1\r\n\r\n",
           start + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n{}",
           start + "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
           start + "Transfer-Encoding: chunked\r\n\r\nzz\r\n"}) {
    EXPECT_TRUE(is_refusal(answer_to(bytes), 400)) << bytes;
  }
}

TEST_F(HttpDoor, EndlessHeadersAreRefused) {
  HttpClient client = http();
  client.stream().write_until_stalled("GET /readyz HTTP/1.1\r\nX: " + std::string(300 * KiB, 'x'),
                                      glance);
  EXPECT_TRUE(is_refusal(client.read_response(), 431));
}

TEST_F(HttpDoor, IncompleteUpgradeIs400) {
  const Fields upgrade{{"Connection", "Upgrade"},
                       {"Upgrade", "websocket"},
                       {"Sec-WebSocket-Key", to_base64(noise(16))},
                       {"Sec-WebSocket-Version", "13"}};
  for (const auto& missing : upgrade) {
    Fields rest = upgrade;
    std::erase(rest, missing);
    EXPECT_TRUE(is_refusal(http().get("/", rest), 400)) << missing.first;
  }
  Fields outdated = upgrade;
  outdated.back().second = "8";
  EXPECT_TRUE(is_refusal(http().get("/", outdated), 400));
}

TEST_F(HttpDoor, OnlyJsonIsAccepted) {
  for (const char* target : {"/rpc", "/acp"}) {
    const auto post_as = [&](const char* type) {
      return http().request("POST", target, {{"Content-Type", type}}, initialize_call);
    };
    EXPECT_EQ(post_as("Application/JSON ; charset=utf-8").status, 200);
    for (const char* type :
         {"", "text/plain", "application/jsonp", "text/plain; application/json"}) {
      EXPECT_TRUE(is_refusal(post_as(type), 415)) << target << " " << type;
    }
    EXPECT_TRUE(is_refusal(http().request("POST", target, {}, initialize_call), 415));
  }
}

TEST_F(HttpDoor, BodyOver16MiBIsRefusedBeforeItIsRead) {
  for (const char* target : {"/rpc", "/acp"}) {
    const Fields declared{{"Content-Length", std::to_string(16 * MiB + 1)},
                          {"Expect", "100-continue"}};
    EXPECT_TRUE(is_refusal(http().post_json(target, "", declared), 413));

    const std::string endless = format_chunk(std::string(16 * MiB, ' ')) + format_chunk(" ");
    EXPECT_TRUE(
        is_refusal(http().post_json(target, endless, {{"Transfer-Encoding", "chunked"}}), 413));
  }
  std::string largest = initialize_call;
  largest.resize(16 * MiB, ' ');
  EXPECT_EQ(http().post_json("/acp", largest).status, 200);
}

TEST_F(HttpDoor, ClientThatIsStillSendingGetsToReadItsRefusal) {
  EXPECT_TRUE(is_refusal(http().post_json("/rpc", std::string(17 * MiB, ' ')), 413));
}

TEST_F(HttpDoor, BodyOfARefusedRequestIsNeverTakenForARequest) {
  HttpClient client = http();
  const std::string inner = format_head("GET /readyz HTTP/1.1", {{"Host", "localhost"}});
  EXPECT_EQ(client.request("POST", "/rpc", {}, inner).status, 415);
  client.stream().shutdown_write();
  EXPECT_EQ(client.stream().read_to_end(), "");
}

TEST_F(HttpDoor, AnyOtherOriginIs403Everywhere) {
  for (const char* origin : {"", "null", "https://app.test.other.test", "http://app.test"}) {
    const Fields headers{{"Origin", origin}};
    for (const HttpResponse& response :
         {WebSocket(server.url(), {.headers = headers}).handshake(), http().get("/readyz", headers),
          http().post_json("/rpc", initialize_call, headers),
          http().post_json("/acp", initialize_call, headers),
          http().request("OPTIONS", "/rpc", headers)}) {
      EXPECT_TRUE(is_refusal(response, 403)) << origin;
      EXPECT_EQ(response.header("access-control-allow-origin"), std::nullopt);
    }
  }
  const Server by_default;
  EXPECT_EQ(WebSocket(by_default.url(), {.headers = {{"Origin", page}}}).handshake().status, 403);
}

TEST_F(HttpDoor, AllowedOriginPassesItsPreflight) {
  for (const auto& [target, method] : Fields{{"/rpc", "POST"}, {"/acp", "DELETE"}}) {
    const std::string wanted = "authorization,content-type,acp-connection-id,acp-session-id";
    const HttpResponse response = http().request("OPTIONS", target,
                                                 {{"Origin", page},
                                                  {"Access-Control-Request-Method", method},
                                                  {"Access-Control-Request-Headers", wanted}});
    EXPECT_EQ(response.status / 100, 2);
    EXPECT_EQ(response.header("access-control-allow-origin"), page);
    EXPECT_TRUE(contains(response.header("access-control-allow-methods").value_or(""), method));
    const std::string allowed = response.header("access-control-allow-headers").value_or("");
    for (const std::string_view name : split_list(wanted)) {
      EXPECT_TRUE(contains(to_lower(allowed), name));
    }
  }
}

TEST_F(HttpDoor, AllowedOriginCanReadAnswersRefusalsAndEventStreams) {
  const HttpResponse opened = http().post_json("/acp", initialize_call, {{"Origin", page}});
  HttpClient reader = http();
  reader.send("GET", "/acp",
              {{"Origin", page},
               {"Accept", "text/event-stream"},
               {"Acp-Connection-Id", opened.header("acp-connection-id").value_or("")}});
  for (const HttpResponse& response :
       {opened, reader.read_head(), http().request("POST", "/rpc", {{"Origin", page}})}) {
    SCOPED_TRACE(response.status);
    EXPECT_EQ(response.header("access-control-allow-origin"), page);
    EXPECT_TRUE(contains(response.header("vary").value_or(""), "Origin"));
    const std::string exposed = response.header("access-control-expose-headers").value_or("");
    EXPECT_TRUE(contains(to_lower(exposed), "acp-connection-id"));
    EXPECT_TRUE(contains(to_lower(exposed), "acp-session-id"));
  }
  EXPECT_EQ(WebSocket(server.url(), {.headers = {{"Origin", page}}}).handshake().status, 101);
}

}  // namespace
}  // namespace exec_server::test
