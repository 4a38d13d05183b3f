#include "door/bridge_rules.h"

#include <gtest/gtest.h>

#include <random>

#include "door/tool_messages.h"

namespace exec_server::client {
namespace {

std::string mapped(const std::string& base, const std::string& target) {
  const auto url = url_for_target(*parse_url(base), target);
  return url ? url->to_string() : url.error().kind_name();
}

std::string relocated(const std::string& base_text, const std::string& location) {
  const Url base = *parse_url(base_text);
  return rewrite_location(base, *url_for_target(base, "/dir/page"), location, "http://bridge");
}

TEST(BridgeTarget, IsAppendedToTheBase) {
  EXPECT_EQ(mapped("https://a.test/mcp", "/"), "https://a.test/mcp");
  EXPECT_EQ(mapped("https://a.test/mcp", "/?x=1"), "https://a.test/mcp?x=1");
  EXPECT_EQ(mapped("https://a.test/mcp", "//"), "https://a.test/mcp/");
  EXPECT_EQ(mapped("https://a.test/v1/", "/"), "https://a.test/v1/");
  EXPECT_EQ(mapped("https://a.test/v1/", "/models"), "https://a.test/v1/models");
  EXPECT_EQ(mapped("https://a.test/v1", "/a%2Fb/c..d?p=../x"),
            "https://a.test/v1/a%2Fb/c..d?p=../x");
  EXPECT_EQ(mapped("https://a.test/v1?k=1", "/m?x=2"), "https://a.test/v1/m?k=1&x=2");
  EXPECT_EQ(mapped("https://a.test", "//b.test/x"), "https://a.test//b.test/x");
  EXPECT_EQ(mapped("https://a.test", "/../x"), "https://a.test/x");
}

TEST(BridgeTarget, CannotLeaveTheBase) {
  for (const char* target :
       {"/..", "/../v1x", "/a/../../b", "/%2e%2E/b", "/..%2fb", "/..%5Cb", "/..\\b", "/..;x/b",
        "/%252e%252e/b", "/..#x", "/..%00/b", "/..%20/b", "/%25252525252e%25252525252e/b"}) {
    EXPECT_EQ(mapped("https://a.test/v1", target), "denied") << target;
  }
  for (const char* target : {"http://b.test/", "*", "b.test:443", "@b.test/", ".b.test/"}) {
    EXPECT_EQ(mapped("https://a.test", target), "invalid_request") << target;
  }
}

TEST(BridgeTarget, AnyThatIsAcceptedStaysUnderTheBaseEvenWhenDecodedAgain) {
  const Url base = *parse_url("https://a.test/v1");
  const std::vector<std::string> parts{"/",  "/",   ".", "..", "%2e", "%2f",
                                       "\\", "%5c", "a", "%",  "@"};
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string target = "/";
    for (auto count = random() % 8; count > 0; --count) {
      target += parts[random() % parts.size()];
    }
    const auto url = url_for_target(base, target);
    if (!url) continue;
    ++accepted;
    const Url decoded = *parse_url(base.origin() + percent_decode(url->path));
    ASSERT_TRUE(decoded.same_origin(base) && (decoded.path + "/").starts_with("/v1/")) << target;
  }
  EXPECT_GT(accepted, 2500);
}

TEST(BridgeLocation, UnderTheBaseLeadsBackToTheBridge) {
  EXPECT_EQ(relocated("https://a.test/v1", "https://A.test:443/v1/x?q#f"), "http://bridge/x?q#f");
  EXPECT_EQ(relocated("https://a.test/v1", "other"), "http://bridge/dir/other");
  EXPECT_EQ(relocated("https://a.test/v1", "/v1"), "http://bridge/");
  EXPECT_EQ(relocated("https://a.test/v1", "/v1/"), "http://bridge//");
  EXPECT_EQ(relocated("https://a.test/v1/", "/v1/"), "http://bridge/");
  EXPECT_EQ(relocated("https://a.test/v1?k=1", "/v1/x?k=1&y"), "http://bridge/x?y");
}

TEST(BridgeLocation, ElsewhereIsAbsolute) {
  EXPECT_EQ(relocated("https://a.test/v1", "/v10"), "https://a.test/v10");
  EXPECT_EQ(relocated("https://a.test/v1", "//b.test/v1"), "https://b.test/v1");
  EXPECT_EQ(relocated("https://a.test/v1", "http://a.test/v1/x"), "http://a.test/v1/x");
  EXPECT_EQ(relocated("https://a.test/v1", "app://done"), "app://done");
}

TEST(BridgeCaller, MustNotBeAWebPageOfAnotherOrigin) {
  EXPECT_FALSE(check_caller({{"host", "localhost:8"}, {"origin", "http://localhost:8"}}));
  EXPECT_FALSE(check_caller({{"host", "[::1]:8"}, {"sec-fetch-site", "none"}}));
  EXPECT_TRUE(check_caller({{"host", "rebound.test:8"}}));
  EXPECT_TRUE(check_caller({{"host", "localhost:8"}, {"origin", "http://localhost:9"}}));
  EXPECT_TRUE(check_caller({{"host", "localhost:8"}, {"origin", "null"}}));
  EXPECT_TRUE(check_caller({{"host", "localhost:8"}, {"sec-fetch-site", "cross-site"}}));
}

TEST(BridgeResponse, KeepsALengthOnlyIfItFramedTheBody) {
  const Headers plain{{"content-length", "5"}};
  EXPECT_EQ(headers_for_tool(plain), plain);
  EXPECT_EQ(headers_for_tool({plain[0], {"transfer-encoding", "chunked"}}), Headers{});
  EXPECT_EQ(headers_for_tool({plain[0], plain[0]}), Headers{});
  EXPECT_EQ(headers_for_tool({{"content-length", "five"}}), Headers{});
}

}  // namespace
}  // namespace exec_server::client
