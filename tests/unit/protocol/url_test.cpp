#include "protocol/url.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

using UrlTable = std::vector<std::pair<std::string, std::string>>;

// Each row has the canonical URL, or the start of the error.
void expect_urls(const UrlTable& table, const Url* base = nullptr) {
  for (const auto& [input, expected] : table) {
    const auto url = parse_url(input, base);
    EXPECT_EQ(url ? url->to_string() : url.error().message.substr(0, expected.size()), expected)
        << input;
  }
}

TEST(Url, NormalisesSchemeSlashesAndPort) {
  expect_urls({{"  HTTP://Exam\tple.COM\n ", "http://example.com/"},
               {"http:h", "http://h/"},
               {"http:///h", "http://h/"},
               {R"(https:\\h\a)", "https://h/a"},
               {"http://h:80", "http://h/"},
               {"http://h:", "http://h/"},
               {"https://h:0080", "https://h:80/"}});
}

TEST(Url, NormalisesAddresses) {
  for (const char* host : {"127.1", "2130706433", "0x7f.0.0.01", "127.0.0.1.", "%31%32%37.0.0.1",
                           "0177.0.1", "１２７。０。０。１"}) {
    const auto url = parse_url(std::string("http://") + host);
    ASSERT_TRUE(url) << host;
    EXPECT_EQ(url->host, "127.0.0.1");
    EXPECT_EQ(url->host_kind, HostKind::ipv4);
  }
  expect_urls({{"http://[0:0:0:0:0:0:0:1]:81", "http://[::1]:81/"},
               {"http://[::FFFF:127.0.0.1]", "http://[::ffff:7f00:1]/"},
               {"http://[1:0:0:2:0:0:0:3]", "http://[1:0:0:2::3]/"},
               {"http://[1:0:2:3:4:5:0:0]", "http://[1:0:2:3:4:5::]/"}});
}

TEST(Url, ConvertsInternationalNames) {
  expect_urls(
      {{"http://Bücher.example", "http://xn--bcher-kva.example/"},
       {"http://faß.example", "http://xn--fa-hia.example/"},
       {"http://r3---sn.a_b.ü", "http://r3---sn.a_b.xn--tda/"},
       {"http://xn--ls8h.example", "http://xn--ls8h.example/"},
       {"http://%FF", "invalid international domain name: it is not UTF-8"},
       {"http://ü%00.example", "invalid international domain name"},
       {"http://ü" + std::string(2047, 'a'), "invalid international domain name: it is too"}});
  EXPECT_FALSE(parse_url("http://good.example／.evil.example"));
}

TEST(Url, EncodesPathAndQuery) {
  expect_urls({{"http://h/\"<>`{}^|[]' é", "http://h/%22%3C%3E%60%7B%7D%5E|[]'%20%C3%A9"},
               {"http://h/?\"<>'`{}|^[]\\", "http://h/?%22%3C%3E%27`{}|^[]\\"},
               {"http://h/%zz%2f?#fragment", "http://h/%zz%2f?"},
               {"http://h/a/b/%2e%2E/./c//d/..", "http://h/a/c//"},
               {"http://h/.a/./b/../c", "http://h/.a/c"},
               {"http://h/../../...", "http://h/..."}});
}

TEST(Url, KeepsUserinfoOutOfEveryText) {
  const auto url = parse_url("https://a@b:p:w@h:8443/p?q");
  ASSERT_TRUE(url);
  EXPECT_EQ(url->username, "a%40b");
  EXPECT_EQ(url->password, "p%3Aw");
  EXPECT_EQ(url->authority(), "h:8443");
  EXPECT_EQ(url->origin(), "https://h:8443");
  EXPECT_EQ(url->without_query(), "https://h:8443/p");
  EXPECT_EQ(url->to_string(), "https://h:8443/p?q");
  expect_urls(
      {{R"(http://good\@evil/)", "http://good/@evil/"}, {"http://good#@evil", "http://good/"}});
}

TEST(Url, ResolvesReferences) {
  const Url base = *parse_url("http://h/a/b?q");
  expect_urls({{"", "http://h/a/b?q"},
               {"?r", "http://h/a/b?r"},
               {"c", "http://h/a/c"},
               {"../c", "http://h/c"},
               {"/c", "http://h/c"},
               {"//other", "http://other/"},
               {"http:c", "http://h/a/c"},
               {"https:c", "https://c/"}},
              &base);
  const Url with_empty_query = *parse_url("http://h/a?");
  expect_urls({{"#fragment", "http://h/a?"}}, &with_empty_query);
}

TEST(Url, NamesTheCauseOfAFailure) {
  expect_urls({{"", "relative URL without a base"},
               {"127.0.0.1:80", "relative URL without a base"},
               {"http://u@", "empty host"},
               {"http://h:65536", "invalid port number"},
               {"http://1.2.3.4.5", "invalid IPv4 address"},
               {"http://a.99999999999999999999999", "invalid IPv4 address"},
               {"http://[::1%25eth0]", "invalid IPv6 address"},
               {"http://[", "invalid IPv6 address"},
               {"http://a b", "invalid character in the host"}});
  EXPECT_EQ(parse_url("LocalHost:80").error().other_scheme, "localhost");
}

TEST(Url, PercentDecodingLeavesInvalidEscapes) {
  EXPECT_EQ(percent_decode("%41%2f%zz%-1%4%%32%"), "A/%zz%-1%4%2%");
}

}  // namespace
}  // namespace exec_server
