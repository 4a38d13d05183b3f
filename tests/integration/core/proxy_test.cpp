#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

class Proxy : public ::testing::Test {
 protected:
  Proxy() { proxy.on("*", act_as_proxy()); }

  // Fetches `url` through a server with these variables, and says whether the proxy was asked.
  bool is_proxied(const std::string& url, const Environment& environment) {
    const std::size_t before = proxy.requests().size();
    Scene scene({"--ca-file", authority.ca_file()}, {.environment = environment});
    scene.server.dns().map("api.example.test");
    const Fetched fetched = scene.client.fetch(get(url));
    EXPECT_TRUE(succeeded(fetched, "ok"));
    EXPECT_EQ(fetched.headers, (Fields{{"content-length", "2"}}));
    return proxy.requests().size() > before;
  }

  Authority authority;
  Origin plain;
  Origin secure{{.tls = authority.issue()}};
  Origin proxy;
  const std::string http = plain.on("/path", respond_with(200, "ok"));
  const std::string https = secure.on("/path", respond_with(200, "ok"));
};

TEST_F(Proxy, HttpGoesInAbsoluteFormByAVariableOfEitherCase) {
  for (const char* name : {"HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"}) {
    ASSERT_TRUE(is_proxied(http, {{name, proxy.url("")}})) << name;
    EXPECT_EQ(proxy.last_request().target, http);
  }
  EXPECT_TRUE(is_proxied(http, {{"HTTP_PROXY", proxy.authority()}})) << "without a scheme";
  EXPECT_FALSE(is_proxied(http, {{"HTTPS_PROXY", proxy.url()}, {"HTTP_PROXY", ""}}));
}

TEST_F(Proxy, EachRequestOnItsConnectionNamesItsOwnHost) {
  Origin gateway;
  gateway.on("*", respond_with(200, "ok"));
  Scene scene({}, {.environment = {{"HTTP_PROXY", gateway.url("")}}});
  for (const std::string host : {"[2001:db8::1]:81", "api.example.test", "[2001:db8::2]"}) {
    EXPECT_TRUE(succeeded(scene.client.fetch(get("http://" + host)), "ok"));
    EXPECT_EQ(gateway.last_request().header("host"), host);
  }
  EXPECT_EQ(gateway.connections(), 1U);
}

TEST_F(Proxy, HttpsIsTunnelled) {
  for (const char* name : {"HTTPS_PROXY", "https_proxy"}) {
    ASSERT_TRUE(is_proxied(https, {{name, proxy.url()}})) << name;
    EXPECT_EQ(proxy.last_request().method, "CONNECT");
    EXPECT_EQ(proxy.last_request().target, secure.authority());
  }
  EXPECT_FALSE(is_proxied(https, {{"HTTP_PROXY", proxy.url()}}));
}

TEST_F(Proxy, UpperCaseBeatsLowerCaseAndAllProxy) {
  const Port closed;
  EXPECT_TRUE(is_proxied(
      http,
      {{"HTTP_PROXY", proxy.url()}, {"http_proxy", closed.url()}, {"ALL_PROXY", closed.url()}}));
}

TEST_F(Proxy, NoProxyTakesAddressesRangesAndDomains) {
  const std::string by_name = plain.url_as("api.example.test", "/path");
  const auto proxied_despite = [&](const std::string& url, const char* name, const char* value) {
    return is_proxied(url, {{"ALL_PROXY", proxy.url()}, {name, value}});
  };
  EXPECT_FALSE(proxied_despite(http, "NO_PROXY", "other.test, 127.0.0.1"));
  EXPECT_FALSE(proxied_despite(http, "no_proxy", "127.0.0.0/8"));
  EXPECT_FALSE(proxied_despite(http, "NO_PROXY", "*"));
  EXPECT_FALSE(proxied_despite(by_name, "NO_PROXY", ".example.test"));
  EXPECT_TRUE(proxied_despite(http, "NO_PROXY", "127.0.0.2,localhost"));
}

TEST_F(Proxy, EachSideSeesOnlyItsOwnCredentials) {
  Scene scene({"--ca-file", authority.ca_file()},
              {.environment = {{"HTTPS_PROXY", "http://user:hush@" + proxy.authority()}}});
  EXPECT_TRUE(succeeded(scene.client.fetch(get(https).header("X-Api-Key", "key")), "ok"));
  EXPECT_EQ(proxy.last_request().header("proxy-authorization"), "Basic " + to_base64("user:hush"));
  EXPECT_EQ(proxy.last_request().header("x-api-key"), std::nullopt);
  EXPECT_EQ(secure.last_request().header("proxy-authorization"), std::nullopt);
  EXPECT_FALSE(contains(scene.server.errors(), "hush"));
}

TEST_F(Proxy, ResolvesTheOriginsNameItself) {
  proxy.on("*", respond_with(200, "from the proxy"));
  Scene scene({}, {.environment = {{"HTTP_PROXY", proxy.url()}}});
  EXPECT_TRUE(succeeded(scene.client.fetch(get("http://far.test/")), "from the proxy"));
  EXPECT_TRUE(scene.server.dns().lookups().empty());
}

TEST_F(Proxy, FailureIsTheProxysAndSafeToRetry) {
  const Port closed;
  proxy.on("*", respond_with(407));
  for (const std::string& place :
       {closed.authority(), proxy.authority(), std::string("missing.test:3128")}) {
    Scene scene({}, {.environment = {{"HTTPS_PROXY", "http://user:hush@" + place}}});
    const Fetched fetched = scene.client.fetch(post(https, "text"));
    EXPECT_TRUE(failed_as(fetched, "proxy")) << place;
    EXPECT_EQ(fetched.sent, false);
    EXPECT_FALSE(contains(fetched.error, "hush"));
  }
  EXPECT_EQ(secure.connections(), 0U);
}

TEST_F(Proxy, Socks5IsSpoken) {
  using namespace std::string_literals;
  const Port socks;
  socks.listen();
  Scene scene({}, {.environment = {{"ALL_PROXY", "socks5://" + socks.authority()}}});
  const int id = scene.client.start(get(http));

  ByteStream peer = socks.accept();
  peer.read_exactly(static_cast<std::size_t>(peer.read_exactly(2).back()));
  peer.write("\5\0"s);
  EXPECT_EQ(peer.read_exactly(10).substr(0, 8), "\5\1\0\1\177\0\0\1"s);
  peer.write("\5\0\0\1\0\0\0\0\0\0"s);
  EXPECT_EQ(read_request_head(peer).target, "/path");
  peer.write("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nsocks");
  EXPECT_TRUE(succeeded(scene.client.result(id), "socks"));
}

}  // namespace
}  // namespace exec_server::test
