#include "door/proxy_route.h"

#include <gtest/gtest.h>
#include <openssl/ssl.h>

#include "door/certificate_authority.h"
#include "door/first_bytes.h"
#include "net/tls_layer.h"

namespace exec_server::client {
namespace {

std::string located(const DoorRoute& route, const std::string& line, const std::string& host = "") {
  HttpRequestParser parser;
  EXPECT_TRUE(parser.feed(line + " HTTP/1.0\r\n" + (host.empty() ? "" : "Host: " + host + "\r\n") +
                          "\r\n"));
  const auto url = route.locate(parser.request());
  return url ? url->to_string() : url.error().kind_name();
}

TEST(ProxyTarget, IsAnAbsoluteUrlOrTheAuthorityOfAConnect) {
  CertificateAuthority authority;
  const ProxyRoute route(authority);
  EXPECT_EQ(located(route, "GET http://a.test/@s%2fn?q", "b.test"), "http://a.test/@s%2fn?q");
  EXPECT_EQ(located(route, "GET HTTPS://A.test:443?q"), "https://a.test/?q");
  EXPECT_EQ(located(route, "GET wss://a.test"), "https://a.test/");
  EXPECT_EQ(located(route, "GET http://a.test\\@b.test/"), "http://a.test//@b.test/");
  EXPECT_EQ(located(route, "CONNECT [::1]:22"), "https://[::1]:22/");
  for (const char* line :
       {"GET /http://a.test/", "GET ftp://a.test/", "OPTIONS *", "CONNECT a.test:443/x",
        "CONNECT a.test@b.test:443", "CONNECT http://a.test", "CONNECT a.test:65536"}) {
    EXPECT_EQ(located(route, line, "a.test"), "invalid_request") << line;
  }
}

TEST(OriginTarget, StaysWithTheHostOfItsConnect) {
  const OriginRoute route(*parse_url("https://a.test:8443"), true);
  EXPECT_EQ(located(route, "GET //b.test/x", "A.test.:8443"), "https://a.test:8443//b.test/x");
  EXPECT_EQ(located(route, "GET /", "a.test:1"), "https://a.test:8443/");
  EXPECT_EQ(located(route, "GET /"), "https://a.test:8443/");
  EXPECT_EQ(located(route, "GET /", "b.test"), "denied");
  EXPECT_EQ(located(route, "GET https://b.test/", "a.test"), "denied");
  EXPECT_EQ(located(route, "GET /", "b.test@a.test"), "invalid_request");
  EXPECT_EQ(located(route, "GET @b.test/", "a.test"), "invalid_request");
}

TEST(OriginTarget, OfACaughtConnectionIsItsHostHeaderAtThePortDialled) {
  const OriginRoute route(*parse_url("http://guess.test:81"), false);
  EXPECT_EQ(located(route, "GET /x", "b.test:1"), "http://b.test:81/x");
  EXPECT_EQ(located(route, "GET /x"), "http://guess.test:81/x");
  EXPECT_EQ(located(OriginRoute({}, false), "GET /x"), "invalid_request");
}

TEST(FirstBytes, GiveTheServerNameOnceTheHelloIsWhole) {
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL* ssl = SSL_new(context.get());
  SSL_set_connect_state(ssl);
  std::string name = "a.test";
  SSL_set_tlsext_host_name(ssl, name.data());
  TlsLayer tool(ssl);
  Buffer plain;
  tool.decrypt({}, plain);
  const Buffer hello = tool.take_output();
  for (std::size_t size = 0; size < hello.size(); ++size) {
    ASSERT_EQ(FirstBytes::read(hello.view().substr(0, size), 443).form,
              FirstBytes::Form::incomplete);
  }
  EXPECT_EQ(FirstBytes::read(hello.view(), 443).form, FirstBytes::Form::https);
  EXPECT_EQ(FirstBytes::read(hello.view(), 443).server_name, name);
  EXPECT_EQ(FirstBytes::read(hello.view(), 993).form, FirstBytes::Form::other);
}

TEST(FirstBytes, TellHttpFromOtherProtocols) {
  using Form = FirstBytes::Form;
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, Form>> cases = {
      {"G", Form::incomplete},
      {"\r\nGET /", Form::http},
      {"OPTIONS * HTTP/1.1\r\n", Form::http},
      {"SSH-2.0-OpenSSH_9.2p1 Debian-2\r\n", Form::other},
      {"PRI * HTTP/2.0\r\n", Form::other},
      {"*1\r\n$4\r\nPING\r\n", Form::other},
      {"\0\0\0\x08\x04\xd2\x16\x2f"s, Form::other}};
  for (const auto& [bytes, form] : cases) {
    EXPECT_EQ(FirstBytes::read(bytes, 8080).form, form) << bytes;
  }
}

TEST(LeafCache, KeepsTheHostsThatWereUsedLast) {
  CertificateAuthority authority;
  const auto session = [&](const std::string& host) {
    return std::shared_ptr<SSL>(authority.new_session(host), SSL_free);
  };
  const auto [busy, idle] = std::pair(session("busy.test"), session("idle.test"));
  for (std::size_t count = 1; count < CertificateAuthority::kMaxCachedHosts; ++count) {
    ASSERT_EQ(SSL_get_SSL_CTX(session("busy.test").get()), SSL_get_SSL_CTX(busy.get()));
    ASSERT_TRUE(session(std::to_string(count) + ".test"));
  }
  EXPECT_NE(SSL_get_SSL_CTX(session("idle.test").get()), SSL_get_SSL_CTX(idle.get()));
}

}  // namespace
}  // namespace exec_server::client
