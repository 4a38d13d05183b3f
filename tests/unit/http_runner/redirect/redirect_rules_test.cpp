#include "http_runner/redirect/redirect_rules.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

Request request_with_body(const std::string& method, Headers headers = {{"content-type", "a/b"}}) {
  return {.method = method,
          .url = *parse_url("https://a.test/one/two"),
          .headers = std::move(headers),
          .secret_headers = {{"x-key", "", "KEY"}},
          .body = std::string_view("text")};
}

auto follow(const Request& request, int status, const std::string& location) {
  return next_hop(request, {status, {{"location", location}}});
}

TEST(RedirectRules, MethodAndBodyChangeAsTheReferenceChangesThem) {
  struct Row {
    int status;
    std::string before;
    std::string after;
    bool keeps_body;
  };
  for (const Row& row : std::vector<Row>{{301, "POST", "GET", false},
                                         {302, "POST", "GET", false},
                                         {301, "PUT", "PUT", true},
                                         {302, "DELETE", "DELETE", true},
                                         {303, "POST", "GET", false},
                                         {303, "PUT", "GET", false},
                                         {303, "HEAD", "HEAD", false},
                                         {307, "POST", "POST", true},
                                         {308, "POST", "POST", true}}) {
    SCOPED_TRACE(std::to_string(row.status) + " " + row.before);
    const Request next = follow(request_with_body(row.before), row.status, "three")->value();
    EXPECT_EQ(next.url.to_string(), "https://a.test/one/three");
    EXPECT_EQ(next.method, row.after);
    EXPECT_EQ(next.body.bytes(), row.keeps_body ? "text" : "");
    EXPECT_EQ(find_header(next.headers, "content-type") != nullptr, row.keeps_body);
  }
}

TEST(RedirectRules, OtherStatusesAndUselessLocationsAreTheResult) {
  const Request request = request_with_body("GET");
  for (const int status : {201, 300, 304, 305}) {
    EXPECT_FALSE(*follow(request, status, "/")) << status;
  }
  EXPECT_FALSE(*next_hop(request, {302}));
  EXPECT_FALSE(*follow(request, 302, "http://[bad"));
}

TEST(RedirectRules, AnotherSchemeOrAnEndlessLocationFails) {
  const Request request = request_with_body("GET");
  EXPECT_EQ(follow(request, 302, "file:///a").error().kind, ErrorKind::protocol);
  EXPECT_EQ(follow(request, 302, std::string(kMaxUrlSize + 1, 'a')).error().kind,
            ErrorKind::too_large);
}

TEST(RedirectRules, CredentialsStayWithTheirSchemeHostAndPort) {
  const Request request = request_with_body("GET", {{"accept", "a/b"}, {"x-api-key", "k"}});
  const Request same = follow(request, 302, "https://u:p@a.test:443/")->value();
  EXPECT_EQ(same.headers, request.headers);
  EXPECT_EQ(same.secret_headers.size(), 1);
  EXPECT_EQ(same.url.username + same.url.password, "");
  for (const char* other : {"http://a.test/", "https://b.a.test/", "https://a.test:444/"}) {
    const Request next = follow(request, 302, other)->value();
    EXPECT_EQ(next.headers, (Headers{{"accept", "a/b"}})) << other;
    EXPECT_TRUE(next.secret_headers.empty());
    EXPECT_EQ(dropped_credentials(request, next), std::vector<std::string>{"x-api-key"});
  }
}

}  // namespace
}  // namespace exec_server
