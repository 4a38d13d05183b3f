// What a client may ask for, and what the origin then receives.

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAreArray;

class Request : public ::testing::Test, protected Scene {
 protected:
  HttpRequest received(const Params& params) {
    const Fetched fetched = client.fetch(params);
    EXPECT_TRUE(fetched.ok()) << fetched;
    return origin.last_request();
  }

  ::testing::AssertionResult refused(const Params& params, std::string_view naming) {
    return is_error(client.result(client.start(params)).reply, -32602, naming);
  }

  const std::string url = origin.on("*", respond_with(200));
};

TEST_F(Request, BareGetHasOnlyTheReferencesThreeHeaders) {
  const HttpRequest request = received(get(url));
  EXPECT_TRUE(request.head.starts_with("GET / HTTP/1.1\r\n"));
  EXPECT_THAT(request.headers, UnorderedElementsAreArray(Fields{{"host", origin.authority()},
                                                                {"accept", "*/*"},
                                                                {"accept-encoding", "zstd,gzip"}}));
}

TEST_F(Request, LargeUploadGetsALengthAndNothingElse) {
  const std::string body = noise(2 * MiB);
  const HttpRequest request = received(post(url, body));
  EXPECT_TRUE(request.body == body);
  EXPECT_EQ(request.header("content-length"), std::to_string(body.size()));
  EXPECT_EQ(request.headers.size(), 4U) << request.head;
}

TEST_F(Request, AnyMethodGoesOutAsWrittenWithItsBody) {
  for (const char* method : {"GET", "PUT", "PATCH", "DELETE", "OPTIONS", "PURGE", "get", "M-1!"}) {
    const HttpRequest request = received(Params(method, url).body(std::string("a\0b", 3)));
    EXPECT_EQ(request.method, method);
    EXPECT_EQ(request.body, std::string("a\0b", 3)) << method;
    EXPECT_EQ(request.header("content-type"), std::nullopt) << method;
  }
}

TEST_F(Request, NothingOfOneRequestLeaksIntoTheNext) {
  received(Params("PUT", url).body("text").header("X-Once", "1"));
  received(Params("HEAD", url));
  origin.on("/cookie", respond_with(200, "body", {{"Set-Cookie", "a=b"}}));
  EXPECT_TRUE(succeeded(client.fetch(get(url + "cookie")), "body"));
  const HttpRequest request = received(get(url));
  EXPECT_EQ(request.method, "GET");
  EXPECT_EQ(request.headers.size(), 3U) << request.head;
}

TEST_F(Request, EmptyBodyHasLengthZeroWhereABodyIsExpected) {
  for (const char* method : {"POST", "PUT", "PATCH"}) {
    EXPECT_EQ(received(Params(method, url)).header("content-length"), "0") << method;
    EXPECT_EQ(received(Params(method, url).body("")).header("content-length"), "0") << method;
  }
  EXPECT_EQ(received(get(url).body("")).header("content-length"), std::nullopt);
}

TEST_F(Request, CallersFramingCannotCutOrPadTheBody) {
  for (const auto& [name, value] : Fields{{"Content-Length", "2"},
                                          {"content-length", "99"},
                                          {"Content-Length", "junk"},
                                          {"Transfer-Encoding", "chunked"}}) {
    const HttpRequest request = received(post(url, "whole").header(name, value));
    EXPECT_EQ(request.body, "whole");
    EXPECT_THAT(request.header_values("content-length"), ElementsAre("5"));
    EXPECT_EQ(request.header("transfer-encoding"), std::nullopt);
  }
  EXPECT_EQ(received(get(url).header("Content-Length", "9")).header("content-length"),
            std::nullopt);
}

TEST_F(Request, RepeatedEmptyAndUnusualHeadersArrive) {
  const HttpRequest request = received(get(url)
                                           .header("Cookie", "a=1")
                                           .header("X-Empty", "")
                                           .header("cookie", "b=2")
                                           .header("X-Blank", "  ")
                                           .header("X-Text", "é漢\t;x:")
                                           .header("Accept", "")
                                           .header("Accept-Encoding", "br")
                                           .header("Host", "virtual.test"));
  EXPECT_THAT(request.header_values("cookie"), ElementsAre("a=1", "b=2"));
  EXPECT_THAT(request.header_values("x-empty"), ElementsAre(""));
  EXPECT_THAT(request.header_values("x-blank"), ElementsAre(""));
  EXPECT_THAT(request.header_values("x-text"), ElementsAre("é漢\t;x:"));
  EXPECT_THAT(request.header_values("accept"), ElementsAre(""));
  EXPECT_THAT(request.header_values("accept-encoding"), ElementsAre("br"));
  EXPECT_THAT(request.header_values("host"), ElementsAre("virtual.test"));
}

TEST_F(Request, UrlIsNormalisedByWhatwgRulesAndThenSentAsIs) {
  for (const auto& [given, sent] :
       Fields{{"", "/"},
              {"/a b/é?q=a b&é#fragment", "/a%20b/%C3%A9?q=a%20b&%C3%A9"},
              {"/a/%2e%2E/b/./c//d", "/b/c//d"},
              {"\\a\\b", "/a/b"},
              {"/%zz%2f|[]", "/%zz%2f|[]"},
              {"/a\t\nb?{}'", "/ab?{}%27"},
              {"/bare?", "/bare?"}}) {
    EXPECT_EQ(received(get("http://" + origin.authority() + given)).target, sent);
  }
  const std::string port = ":" + std::to_string(origin.port());
  for (const std::string start :
       {"HTTP://127.1", " http:2130706433", "http:///0x7f.0.0.01", "http://127.0.0.1."}) {
    EXPECT_EQ(received(get(start + port)).header("host"), origin.authority()) << start;
  }
}

TEST_F(Request, UserinfoBecomesBasicAuthenticationUnlessTheCallerHasItsOwn) {
  const std::string with_user = "http://us%40er:p%3Aw@" + origin.authority();
  EXPECT_EQ(received(get(with_user)).header("authorization"), "Basic " + to_base64("us@er:p:w"));
  EXPECT_THAT(
      received(get(with_user).header("Authorization", "Bearer x")).header_values("authorization"),
      ElementsAre("Bearer x"));
}

TEST_F(Request, NullMeansAbsentAndUnknownFieldsAreIgnored) {
  Params params = get(url).with("fromTheFuture", {1, 2});
  for (const char* name : {"headers", "bodyBase64", "timeoutMs", "redirectPolicy", "requestId",
                           "streamResponse", "decompress", "idleTimeoutMs", "windowBytes"}) {
    params.with(name, nullptr);
  }
  EXPECT_EQ(received(params).headers.size(), 3U);
  params.header("a", "b").json["headers"][0].update({{"valueEnvVar", nullptr}, {"other", 1}});
  EXPECT_EQ(received(params).header("a"), "b");
}

TEST_F(Request, BadParamIsRefusedByName) {
  const Json bad_values = Json::parse(R"({
    "method": [null, 7, "", "A B", "GET\r\nX: y", "É"],
    "url": [null, 7, "", "/relative", "http://", "http://a b/", "http://127.0.0.1:65536/"],
    "headers": [{}, "a: b", [7], [{"name": "a"}], [{"value": "b"}], [{"name": "a", "value": 7}]],
    "bodyBase64": [7, "Y", "YQ", "YQ=", "YR==", "-_-_", "YQ==YQ==", "YW Jj"],
    "timeoutMs": [-1, 1.5, "10"],
    "idleTimeoutMs": [-1, 1.5, "10"],
    "windowBytes": [-1, 1.5, "10"],
    "redirectPolicy": ["Stop", 7],
    "requestId": [7],
    "streamResponse": ["true", 1],
    "decompress": ["no"]
  })");
  for (const auto& field : bad_values.items()) {
    const std::string naming = field.key() == "headers" ? "header" : field.key();
    for (const Json& value : field.value()) {
      EXPECT_TRUE(refused(get(url).with(field.key(), value), naming)) << value;
    }
  }
  EXPECT_TRUE(refused(get(url).with("streamResponse", true), "requestId"));
  EXPECT_TRUE(is_error(client.call("http/request", nullptr), -32602));
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Request, OnlyHttpAndHttpsAreFetched) {
  const TempDir files;
  for (const std::string& other :
       {"file://" + files.write("local", "text"), "ftp://" + origin.authority(),
        "gopher://" + origin.authority(), "ws://" + origin.authority()}) {
    EXPECT_TRUE(refused(get(other), "only supports http and https")) << other;
  }
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Request, HeaderThatCouldSplitTheRequestIsRefusedWithoutQuotingItsValue) {
  for (const char* name : {"", "a b", ":path", "a:b", "a\r\nb", "é"}) {
    EXPECT_TRUE(refused(get(url).header(name, "v"), "header")) << name;
  }
  for (const char control : {'\r', '\n', '\0', '\x01', '\x7f'}) {
    const Fetched fetched = client.fetch(get(url).header("X-Key", std::string("hush") + control));
    EXPECT_TRUE(is_error(fetched.reply, -32602, "header"));
    EXPECT_FALSE(contains(fetched.error, "hush"));
  }
  EXPECT_TRUE(refused(get(url).header("Host", "a.test").header("host", "b.test"), "header"));
  EXPECT_EQ(origin.connections(), 0U);
}

}  // namespace
}  // namespace exec_server::test
