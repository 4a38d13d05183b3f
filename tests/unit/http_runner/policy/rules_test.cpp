#include <fmt/format.h>

#include <random>
#include <regex>

#include "support/text.h"
#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

Policy allowing(std::string_view keys) { return policy_of(fmt::format("allow = {{{}}}", keys)); }

Policy denying(std::string_view keys) {
  return policy_of(fmt::format("allow.hosts = '*:*'\ndeny = {{{}}}", keys));
}

void expect_verdicts(const Policy& policy, std::string_view allowed, std::string_view denied,
                     const std::string& origin = "") {
  for (const std::string_view url : split_list(allowed, ' ')) {
    EXPECT_TRUE(allows(policy, origin + std::string(url))) << url;
  }
  for (const std::string_view url : split_list(denied, ' ')) {
    EXPECT_FALSE(allows(policy, origin + std::string(url))) << url;
  }
}

TEST(HostPattern, HasOneCanonicalSpelling) {
  const std::vector<std::pair<std::string, std::string>> table = {
      {" HTTPS://Example.COM.:0443/ ", "https://example.com:443"},
      {"*.Bücher.example", "*.xn--bcher-kva.example"},
      {"**.a_b.test:*", "**.a_b.test:*"},
      {"http://*:81", "http://*:81"},
      {"0x7f.1", "127.0.0.1"},
      {"027.035.027.035.\uFF0E", "23.29.23.29"},
      {"0x7f.1%2e%2E", "127.0.0.1"},
      {"10.0.0.0\u3002\u3002/8", "10.0.0.0/8"},
      {"a.test\uFF61\uFF61", "a.test"},
      {"10.0.0.0/8:*", "10.0.0.0/8:*"},
      {"::1", "[::1]"},
      {"::1:*", "[::1]:*"},
      {"[::1]:81", "[::1]:81"},
      {"FC00::/7:81", "[fc00::]/7:81"},
      {"::ffff:10.0.0.0/104", "10.0.0.0/8"}};
  for (const auto& [text, canonical] : table) {
    const auto pattern = HostPattern::parse(text);
    ASSERT_TRUE(pattern) << text << ": " << pattern.error().message;
    EXPECT_EQ(pattern->to_string(), canonical);
    EXPECT_EQ(HostPattern::parse(canonical)->to_string(), canonical);
  }
}

TEST(HostPattern, SaysWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> table = {{"", "empty host"},
                                                                  {"*.", "empty host"},
                                                                  {"ftp://a", "http or https"},
                                                                  {"a:0", "1 to 65535"},
                                                                  {"a:http", "1 to 65535"},
                                                                  {"*a.test", "a wildcard is"},
                                                                  {"a.*.test", "wildcard"},
                                                                  {"10.*", "write a range"},
                                                                  {".a.test", "write *.NAME"},
                                                                  {"a..test", "empty label"},
                                                                  {"a.test/api", "`paths`"},
                                                                  {"https://a:81/v1", "`paths`"},
                                                                  {"a.test/*", "`paths`"},
                                                                  {"a, b", "item of its own"},
                                                                  {"u:p@a", "no user name"},
                                                                  {"a;b", "only letters"},
                                                                  {"*.10.0.0.1", "subdomain"},
                                                                  {"10.0.0.1/8", "is 10.0.0.0/8"},
                                                                  {"1.0.0.0/33", "0 to 32"},
                                                                  {"[::g]", "invalid IPv6"},
                                                                  {"a.1%2e%2e", "invalid IPv4"},
                                                                  {"*.1.2.3.4%2e%2e", "subdomain"},
                                                                  {"%2e", "empty host"}};
  for (const auto& [text, cause] : table) {
    const auto pattern = HostPattern::parse(text);
    ASSERT_FALSE(pattern) << text;
    EXPECT_THAT(pattern.error().message, HasSubstr(cause)) << text;
  }
}

TEST(HostRules, NamesAndWildcardsMatchWholeLabels) {
  expect_verdicts(allowing("hosts = ['a.test', '*.b.test', '**.c.test', 'bücher.test', '8.8.8.8']"),
                  "a.test A.TEST. x.b.test x.y.b.test c.test x_y.c.test xn--bcher-kva.test "
                  "0x8.8.2056 [::ffff:808:808]",
                  "x.a.test xa.test a.test.evil a.test@evil b.test .b.test xb.test xc.test "
                  "8.8.8.8.evil [64:ff9b::808:808]",
                  "https://");
}

TEST(HostRules, NoPortMeansTheDefaultToAllowAndEveryPortToDeny) {
  expect_verdicts(allowing("hosts = ['a', 'https://b', 'c:81', 'http://d:*']"),
                  "http://a https://a https://b http://c:81 https://c:81 http://d http://d:9",
                  "http://a:443 https://a:80 http://b http://b:443 http://c https://d");
  expect_verdicts(denying("hosts = ['a', 'b:81', 'http://c']"), "http://b https://c",
                  "http://a https://a.:9 http://a../ http://b:81 http://c:9");
}

TEST(HostRules, TheIndexAgreesWithAPlainComparison) {
  std::mt19937 random(2);
  const auto name = [&] {
    std::string text = "t";
    for (auto labels = random() % 4; labels > 0; --labels) {
      text.insert(0, std::array{"a.", "b.", "ab."}.at(random() % 3));
    }
    return text;
  };
  for (int round = 0; round < 500; ++round) {
    const std::string host = name();
    bool is_expected = false;
    std::string text;
    for (int i = 0; i < 3; ++i) {
      const std::string wildcard = std::array{"", "*.", "**."}.at(random() % 3);
      const std::string base = name();
      is_expected |= wildcard != "*." && host == base;
      is_expected |= !wildcard.empty() && host.ends_with("." + base);
      text += fmt::format("[[allow]]\nhosts = '{}{}'\n", wildcard, base);
    }
    ASSERT_EQ(allows(policy_of(text), "https://" + host), is_expected) << host << '\n' << text;
  }
}

TEST(PathRules, AnAllowedPrefixCannotBeLeft) {
  expect_verdicts(
      allowing("hosts = 'h', paths = ['/pub/', '/é', '/p/acme%2Fapp']"),
      "/pub /pub/ /pub/a.b/c?x=/../; /%70ub/a /x/../pub/a /pub/a%20b /pub/C%23 /pub/100%25 "
      "/pub/.git /%c3%a9/a /p/acme%2fapp/issues /pub/@acme%2fapp /pub/a;v=1/b%252Fc%5cd",
      "/ /public /PUB/a /pub/../x /pub/%2e%2e/x /pub/..%2fx /pub/..%5cx /pub\\..\\x /pub/..;/x "
      "/pub;x/a /pub%2fa //pub/a /pub//a /pub/%252e%252e/x /pub/..%20/x /pub/..%00/x /pub/..%3f "
      "/pub/%c0%ae%c0%ae/x /pub/%u002e%u002e/x /pub/．．/x /p/acme/app /p/acme%2fapp/..%2fx "
      "/pub/a%2f..%2f..%2fx /pub/a%252f%252e%252e /pub/%2fetc /pub/a%5c.. /pub/.;a%2f./x "
      "/pub/a%0ab",
      "http://h");
  EXPECT_TRUE(allows(allowing("hosts = 'h', paths = '/'"), "http://h//a%2fb;c"));
}

TEST(PathRules, ADeniedPrefixCannotBeReached) {
  expect_verdicts(denying("hosts = 'h', paths = '/api/admin'"),
                  "/ /api /api/administer /x/api/admin /@scope%2fname /api;v=1/users",
                  "/api/admin /api/admin/x /API/Admin /api/%61dmin /api//admin //api/admin "
                  "/api%2fadmin /api%5cadmin /api%252fadmin /api;x/admin /api/admin;x /api/admin. "
                  "/api/admin%20 /api/admin%00x /api/admin%3f /x/..%2fapi/admin /x/..;/api/admin "
                  "/api;x%2fy/admin /api%c0%afadmin /api%2525252fadmin",
                  "http://h");
}

TEST(PathRules, AStarIsOneWholeSegment) {
  expect_verdicts(allowing("hosts = 'h', paths = ['/repos/*/*/issues', '/npm/*', '/%2A']"),
                  "/repos/a/b/issues /repos/a/b/issues/1 /repos/*/C%23/issues /npm/@a%2fb /*",
                  "/repos/a/issues /repos/a/b/c/issues /repos/a/b /repos//b/issues /x /npm /npm/ "
                  "/repos/a%2fx/b/issues /repos/a/..%2f/issues /repos/a/b/issues2 /npm/..%2fx",
                  "http://h");
  expect_verdicts(denying("hosts = 'h', paths = '/repos/*/*/keys'"),
                  "/repos/a/b /repos/a/keys /repos/a/b/c/keys /x/a/b/keys",
                  "/repos/a/b/keys /Repos/a/b/KEYS/1 /repos/a%2fb/keys /repos/a%23x/b/keys "
                  "/repos//b/keys /repos/%20/b/keys /repos/a/b/c/..%2fkeys",
                  "http://h");
}

TEST(PathRules, AmongManyOnOneHostTheFirstThatFitsDecides) {
  std::string text;
  for (int i = 0; i < 200; ++i) {
    text += fmt::format("[[allow]]\nname = 'r{0}'\nhosts = 'h'\npaths = ['/x', '/r/{0}/a']\n", i);
  }
  const Policy policy = policy_of(text + "[[allow]]\nname = 'rest'\nhosts = 'h'\npaths = '/r'");
  const auto deciding_rule = [&](const char* url) {
    const ClientRequest request = request_to(url);
    const Rule* rule = policy.judge(Subject(request)).allowed_by;
    return rule != nullptr ? rule->label : "none";
  };
  EXPECT_EQ(deciding_rule("http://h/r/17/a/b"), "r17");
  EXPECT_EQ(deciding_rule("http://h/x"), "r0");
  EXPECT_EQ(deciding_rule("http://h/r/17"), "rest");
  EXPECT_EQ(deciding_rule("http://h/17/a"), "none");
}

// What servers and proxies do to a path, in any order and number.
std::string as_an_origin_reads(std::string path, std::mt19937& random) {
  for (int step = 0; step < 4; ++step) {
    const auto action = random() % 4;
    if (action == 0) path = percent_decode(path);
    if (action == 1) path = parse_url(path.insert(0, "http://h"))->path;
    for (std::size_t at = 0; action == 2 && (at = path.find(';')) != std::string::npos;) {
      path.erase(at, path.find('/', at) - at);
    }
    for (std::size_t at = 0; action == 3 && (at = path.find("//")) != std::string::npos;) {
      path.erase(at, 1);
    }
  }
  // An escaped letter is that letter to everyone.
  for (std::size_t at = 0; (at = path.find("%61")) != std::string::npos;) {
    path.replace(at, 3, "a");
  }
  return parse_url("http://h" + path)->path + "/";
}

TEST(PathRules, NoReadingOfAPathContradictsTheVerdict) {
  const std::vector<std::string_view> pieces =
      split_list("/a /b /a/b /c / .. /.. %2e %252e %2f %252f %5c ; %3b %61 a b", ' ');
  const std::vector<std::pair<Path, std::regex>> prefixes = {
      {Path("/a/b"), std::regex("^/a/b/")},
      {*Path::parse_prefix("/a/*/a"), std::regex("^/a/[^/]+/a/")}};
  std::mt19937 random(3);
  int granted = 0;
  for (int round = 0; round < 6000; ++round) {
    std::string text = round % 2 == 0 ? "http://h/a/b" : "http://h/";
    for (auto count = random() % 6; count > 0; --count) {
      text += pieces[random() % pieces.size()];
    }
    const std::string sent = parse_url(text)->path;
    const std::string read = as_an_origin_reads(sent, random);
    const Path path(sent);
    for (const auto& [prefix, covered] : prefixes) {
      granted += path.is_surely_under(prefix) ? 1 : 0;
      ASSERT_TRUE(std::regex_search(read, covered) ? path.may_be_under(prefix)
                                                   : !path.is_surely_under(prefix))
          << sent << " read as " << read;
    }
  }
  EXPECT_GT(granted, 500);
}

TEST(MethodRules, IgnoreCaseAndSeeOverrideHeaders) {
  const Policy allow = allowing("hosts = 'h', methods = ['post']");
  const Policy deny = denying("hosts = 'h', methods = 'DELETE'");
  ClientRequest request = request_to("http://h", "PoSt");
  for (const Policy* policy : {&allow, &deny}) {
    request.headers = {};
    EXPECT_FALSE(refusal_of(*policy, request));
    EXPECT_TRUE(refusal_of(*policy, request_to("http://h", "delete")));
    request.headers = {{"x-http-method-override", "Delete"}};
    EXPECT_TRUE(refusal_of(*policy, request));
  }
}

TEST(HostHeader, MustNameTheSiteOfTheUrl) {
  const Policy policy = allowing("hosts = '*'");
  const auto passes = [&](const std::string& host) {
    ClientRequest request = request_to("https://a.test/");
    request.headers = {{"host", "a.test"}, {"host", host}};
    return !refusal_of(policy, request);
  };
  for (const char* host : {"a.test", "A.Test:443", "a.test."}) {
    EXPECT_TRUE(passes(host)) << host;
  }
  for (const char* host :
       {"", "b.test", "a.test:80", "b@a.test", "a.test/b", "ａ.test", "a.test b", "a.test\u00AD"}) {
    EXPECT_FALSE(passes(host)) << host;
  }
}

}  // namespace
}  // namespace exec_server::policy
