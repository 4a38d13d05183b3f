#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

class Redirect : public ::testing::Test, protected Scene {
 protected:
  // A chain of `hops` redirects that ends at `target`.
  std::string chain(int hops) {
    std::string url = target;
    for (int hop = 0; hop < hops; ++hop) {
      url = origin.on("/hop/" + std::to_string(hop), redirect_to(url));
    }
    return url;
  }

  static Params with_headers(Params params, const Fields& headers) {
    for (const auto& [name, value] : headers) {
      params.header(name, value);
    }
    return params;
  }

  const std::string target = origin.on("/target", respond_with(200, "arrived"));
  const Fields credentials{{"authorization", "Bearer t"},
                           {"cookie", "a=b"},
                           {"x-api-key", "k"},
                           {"mcp-session-id", "m"}};
};

TEST_F(Redirect, TheNextHopHasTheBodyOrNoTraceOfIt) {
  struct Rule {
    int status;
    std::string before;
    std::string after;
  };
  for (const Rule& rule : std::vector<Rule>{{302, "POST", "GET"}, {307, "POST", "POST"}}) {
    SCOPED_TRACE(std::to_string(rule.status) + " " + rule.before);
    Params params(rule.before, origin.on("/start", redirect_to("target", rule.status)));
    EXPECT_TRUE(
        succeeded(client.fetch(params.body("text").header("Content-Type", "a/b")), "arrived"));
    const HttpRequest last = origin.last_request();
    const bool kept = rule.before == rule.after;
    EXPECT_EQ(last.method, rule.after);
    EXPECT_EQ(last.body, kept ? "text" : "");
    EXPECT_EQ(last.header("content-type").has_value(), kept);
    EXPECT_EQ(last.header("content-length").has_value(), kept);
    EXPECT_EQ(last.header("referer"), std::nullopt);
  }
  EXPECT_EQ(client.fetch({"HEAD", origin.on("/start", redirect_to(target, 303))}).status, 200);
  EXPECT_EQ(origin.last_request().method, "HEAD");
}

TEST_F(Redirect, OnlyTheLastResponseIsReportedWithItsUrl) {
  const std::string url = origin.on(
      "/a/b", respond_with(302, "moved", {{"Location", "../target?q=a b"}, {"Set-Cookie", "a=b"}}));
  for (const Params& params : {get(url), get(url).stream()}) {
    const Fetched fetched = client.fetch(params);
    EXPECT_TRUE(succeeded(fetched, "arrived"));
    EXPECT_EQ(fetched.url, target + "?q=a%20b");
    EXPECT_EQ(fetched.headers, (Fields{{"content-length", "7"}}));
    EXPECT_EQ(origin.last_request().header("cookie"), std::nullopt);
  }
}

TEST_F(Redirect, IsReturnedWhenItIsNotToBeFollowed) {
  const Fetched stopped = client.fetch(get(chain(1)).with("redirectPolicy", "stop"));
  EXPECT_TRUE(succeeded(stopped, "moved"));
  EXPECT_EQ(stopped.header("location"), target);
  EXPECT_TRUE(succeeded(client.fetch(get(origin.on("/", respond_with(302, "lost")))), "lost"));
}

TEST_F(Redirect, TenAreFollowedAndNoMore) {
  EXPECT_TRUE(succeeded(client.fetch(get(chain(10))), "arrived"));
  EXPECT_TRUE(failed_as(client.fetch(get(chain(11))), "too_many_redirects"));
  EXPECT_EQ(origin.requests().size(), 22U);
}

TEST_F(Redirect, ToAnotherSchemeFails) {
  const TempDir files;
  const Fetched fetched =
      client.fetch(get(origin.on("/", redirect_to("file://" + files.write("local", "text")))));
  EXPECT_TRUE(is_error(fetched.reply, -32603, "scheme"));
  EXPECT_NE(fetched.kind, "");
}

TEST_F(Redirect, WithinAnOriginKeepsEveryHeader) {
  EXPECT_TRUE(succeeded(client.fetch(with_headers(get(chain(1)), credentials)), "arrived"));
  EXPECT_THAT(origin.last_request().headers, ::testing::IsSupersetOf(credentials));
}

TEST_F(Redirect, AcrossOriginsKeepsOnlyHarmlessHeadersEvenOnTheWayBack) {
  const Fields harmless{{"accept", "a/b"},     {"accept-language", "en"}, {"user-agent", "test"},
                        {"range", "bytes=0-"}, {"if-none-match", "*"},    {"content-type", "c/d"}};
  Origin other;
  origin.on("/out", redirect_to(other.on("/", redirect_to(target, 307)), 307));
  Params params = post("http://user:password@" + origin.authority() + "/out", "text");
  params = with_headers(with_headers(params.header("Host", "virtual.test"), credentials), harmless);

  EXPECT_TRUE(succeeded(client.fetch(params), "arrived"));

  for (const Origin* each : {&other, &origin}) {
    Fields expected = harmless;
    expected.insert(expected.end(), {{"host", each->authority()}, {"content-length", "4"}});
    EXPECT_THAT(each->last_request().headers, ::testing::UnorderedElementsAreArray(expected));
    EXPECT_EQ(each->last_request().body, "text");
  }
}

TEST_F(Redirect, UserinfoInALocationIsNoCredential) {
  client.fetch(get(origin.on("/", redirect_to("http://u:p@" + origin.authority() + "/target"))));
  EXPECT_EQ(origin.last_request().path(), "/target");
  EXPECT_EQ(origin.last_request().header("authorization"), std::nullopt);
}

TEST_F(Redirect, FailedLaterHopIsNotSafeToRetry) {
  const Port closed;
  const Fetched fetched = client.fetch(post(origin.on("/", redirect_to(closed.url())), "text"));
  EXPECT_TRUE(failed_as(fetched, "connect"));
  EXPECT_EQ(fetched.sent, true);
}

TEST_F(Redirect, EndlessBodyOfARedirectIsNotWaitedFor) {
  const int id = client.start(get(origin.url("/endless")));
  Exchange endless = origin.next();
  endless.begin(302, {{"Location", target}});
  EXPECT_TRUE(succeeded(client.result(id), "arrived"));
  EXPECT_TRUE(endless.closes_within());
}

TEST_F(Redirect, OneDeadlineCoversAllHops) {
  const std::string url = origin.on("/loop", [](Exchange& exchange) {
    if (!exchange.closes_within(50ms)) redirect_to("/loop")(exchange);
  });
  EXPECT_TRUE(failed_as(client.fetch(get(url).with("timeoutMs", 200)), "timeout"));
}

}  // namespace
}  // namespace exec_server::test
