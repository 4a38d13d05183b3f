#include "http_runner/proxy_settings.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "support/text.h"

namespace exec_server {
namespace {

class ProxyVariables : public testing::Test {
 protected:
  void SetUp() override { TearDown(); }
  void TearDown() override {
    for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}) {
      unsetenv(name);
      unsetenv(to_lower(name).c_str());
    }
  }

  static void set(const char* name, const char* value) { setenv(name, value, 1); }
  static std::string route(std::string_view url) {
    const ProxySettings settings = ProxySettings::from_environment();
    const Proxy* proxy = settings.choose(*parse_url(url));
    return proxy != nullptr ? proxy->url : "direct";
  }
};

TEST(Proxy, GetsASchemeAndAPort) {
  EXPECT_EQ(Proxy::parse(" Proxy.test:3128\n")->url, "http://proxy.test:3128");
  EXPECT_EQ(Proxy::parse("HTTPS://proxy.test/")->url, "https://proxy.test:443");
  EXPECT_EQ(Proxy::parse("socks5://[::1]")->url, "socks5h://[::1]:1080");
  EXPECT_EQ(Proxy::parse("socks5h://proxy.test:80")->url, "socks5h://proxy.test:80");
}

TEST(Proxy, IsReadAsPeopleWriteIt) {
  const std::vector<std::pair<std::string, std::string>> table = {
      {R"(http://LAB\user:p#ss@proxy:8080)", "http://LAB%5Cuser:p%23ss@proxy:8080"},
      {"http://LAB%5Cuser:p%23ss@proxy:8080/", "http://LAB%5Cuser:p%23ss@proxy:8080"},
      {"me@corp.test:a/b?c:100%@proxy:1", "http://me%40corp.test:a%2Fb%3Fc%3A100%25@proxy:1"},
      {"http://me@proxy:1", "http://me:@proxy:1"},
      {"socks://proxy:9050/", "socks5h://proxy:9050"},
      {"socks4://proxy", "socks4a://proxy:1080"},
      {"SOCKS4A://me@proxy:1", "socks4a://me:@proxy:1"}};
  for (const auto& [text, url] : table) {
    const auto proxy = Proxy::parse(text);
    ASSERT_TRUE(proxy) << text;
    EXPECT_EQ(proxy->url, url);
    EXPECT_EQ(proxy->endpoint.host, "proxy");
  }
}

TEST(Proxy, CredentialsStayOutOfTheEndpointAndOfErrors) {
  const auto proxy = Proxy::parse("http://me:p@ss@proxy.test:8080");
  EXPECT_EQ(proxy->url, "http://me:p%40ss@proxy.test:8080");
  EXPECT_EQ(proxy->endpoint, *parse_url("http://proxy.test:8080"));
  for (const char* text : {"ftp://me:hunter2@proxy.test", "http://me:hunter2@proxy.test:x"}) {
    EXPECT_THAT(Proxy::parse(text).error().message, testing::Not(testing::HasSubstr("hunter2")));
  }
}

TEST_F(ProxyVariables, TheSchemeChoosesAndUpperCaseWins) {
  EXPECT_EQ(route("http://a.test"), "direct");
  set("all_proxy", "all.test:1");
  set("https_proxy", "lower.test:1");
  set("HTTP_PROXY", " ");
  EXPECT_EQ(route("http://a.test"), "http://all.test:1");
  EXPECT_EQ(route("https://a.test"), "http://lower.test:1");
  set("HTTPS_PROXY", "upper.test:1");
  EXPECT_EQ(route("https://a.test"), "http://upper.test:1");
  EXPECT_THAT(ProxySettings::variables_in_use(), testing::ElementsAre("HTTPS_PROXY", "all_proxy"));
}

TEST_F(ProxyVariables, NoProxyMatchesWholeLabelsAndRanges) {
  set("ALL_PROXY", "proxy.test:1");
  set("no_proxy", "A.test, .b.test *.c.test.,127.0.0.0/24,::1,");
  for (const char* url : {"http://a.test", "https://x.a.test.:8443", "http://b.test",
                          "http://x.c.test", "http://127.0.0.9", "http://[::1]"}) {
    EXPECT_EQ(route(url), "direct") << url;
  }
  for (const char* url : {"http://xa.test", "http://a.test.x.test", "http://127.0.1.1"}) {
    EXPECT_EQ(route(url), "http://proxy.test:1") << url;
  }
  set("NO_PROXY", "*");
  EXPECT_EQ(route("http://127.0.1.1"), "direct");
}

TEST_F(ProxyVariables, NoProxyMayNameAPort) {
  set("ALL_PROXY", "proxy.test:1");
  set("NO_PROXY", "a.test:8080,.b.test:443,127.0.0.1:81,[::1]:82,::2:83,*:84");
  for (const char* url : {"http://a.test:8080", "https://x.b.test", "http://127.0.0.1:81",
                          "http://[::1]:82", "http://[::2:83]", "http://c.test:84"}) {
    EXPECT_EQ(route(url), "direct") << url;
  }
  for (const char* url : {"http://a.test", "http://x.b.test", "http://127.0.0.1", "http://[::1]",
                          "http://[::2]:83"}) {
    EXPECT_EQ(route(url), "http://proxy.test:1") << url;
  }
}

TEST_F(ProxyVariables, ABadOneIsNamed) {
  set("http_proxy", "ftp://proxy.test");
  EXPECT_THAT([] { ProxySettings::from_environment(); },
              testing::ThrowsMessage<ConfigError>(testing::StartsWith("http_proxy: ")));
}

}  // namespace
}  // namespace exec_server
