#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

class Tls : public ::testing::Test {
 protected:
  Authority authority;
  Origin secure{{.tls = authority.issue("IP:127.0.0.1,DNS:secure.test")}};
  const std::string url = secure.on("/", respond_with(200, "secure"));
  const Arguments trusting{"--ca-file", authority.ca_file()};
};

TEST_F(Tls, UnknownAuthorityIsRefusedBeforeAnythingIsSent) {
  // These two are other programs' variables.
  Scene scene({}, {.environment = {{"CURL_CA_BUNDLE", authority.ca_file()},
                                   {"NODE_EXTRA_CA_CERTS", authority.ca_file()}}});
  const Fetched fetched = scene.client.fetch(post(url, "text"));
  EXPECT_TRUE(failed_as(fetched, "tls"));
  EXPECT_EQ(fetched.sent, false);
  EXPECT_TRUE(contains(fetched.error, "certificate"));
  EXPECT_TRUE(secure.requests().empty());
}

TEST_F(Tls, EverySourceOfTrustAddsToTheOthers) {
  std::array<Authority, 3> others;
  Scene scene(trusting, {.environment = {{"CODEX_CA_CERTIFICATE", others[0].ca_file()},
                                         {"SSL_CERT_FILE", others[1].ca_file()},
                                         {"SSL_CERT_DIR", others[2].ca_dir()}}});
  EXPECT_TRUE(succeeded(scene.client.fetch(get(url)), "secure"));
  for (Authority& other : others) {
    Origin origin({.tls = other.issue()});
    EXPECT_TRUE(succeeded(scene.client.fetch(get(origin.on("/", respond_with(200, "ok")))), "ok"));
  }
}

TEST_F(Tls, EmptyVariableCountsAsUnset) {
  Scene scene(trusting, {.environment = {{"CODEX_CA_CERTIFICATE", ""}, {"SSL_CERT_FILE", ""}}});
  EXPECT_TRUE(succeeded(scene.client.fetch(get(url)), "secure"));
}

TEST_F(Tls, NameAndDatesAreVerified) {
  Scene scene(trusting);
  scene.server.dns().map("secure.test");
  scene.server.dns().map("other.test");
  EXPECT_TRUE(succeeded(scene.client.fetch(get(secure.url_as("secure.test"))), "secure"));
  EXPECT_TRUE(failed_as(
      scene.client.fetch(get(secure.url_as("other.test")).header("Host", "secure.test")), "tls"));

  const Origin expired({.tls = authority.issue("IP:127.0.0.1", -60)});
  const Fetched fetched = scene.client.fetch(get(expired.url()));
  EXPECT_TRUE(failed_as(fetched, "tls"));
  EXPECT_TRUE(contains(fetched.error, "expired"));
}

TEST_F(Tls, PlainServerOnAnHttpsUrlIsATlsFailure) {
  Scene scene;
  const Port plain;
  plain.listen();
  const int id = scene.client.start(get("https://" + plain.authority()));
  ByteStream peer = plain.accept();
  peer.write("HTTP/1.1 400 Bad Request\r\n\r\n");
  EXPECT_TRUE(failed_as(scene.client.result(id), "tls"));
}

bool offers_http2(const Arguments& flags) {
  Scene scene(flags);
  const Port listener;
  listener.listen();
  scene.client.start(get("https://" + listener.authority()));
  ByteStream peer = listener.accept();
  const std::string record_head = peer.read_exactly(5);
  EXPECT_EQ(record_head[0], '\x16') << "not a TLS handshake";
  const auto byte = [&](std::size_t at) { return static_cast<std::uint8_t>(record_head[at]); };
  const std::string client_hello = peer.read_exactly(byte(3) * 256U + byte(4));
  return client_hello.find("\x02h2\x08http/1.1") != std::string::npos;
}

TEST_F(Tls, DoesNotOfferHttp2UnlessAskedTo) {
  EXPECT_FALSE(offers_http2({}));
  EXPECT_FALSE(offers_http2({"--http1.1"}));
}

TEST_F(Tls, LargeBodiesPassBothWaysOnOneConnection) {
  Scene scene(trusting);
  const std::string body = noise(3 * MiB);
  const std::string echo =
      secure.on("/echo", [](Exchange& each) { each.respond(200, each.request().body); });
  EXPECT_TRUE(succeeded(scene.client.fetch(post(echo, body)), body));
  EXPECT_TRUE(succeeded(scene.client.fetch(post(echo, body).stream()), body));
  EXPECT_EQ(secure.connections(), 1U);
}

TEST_F(Tls, PausedTransferGoesOnWithoutLoss) {
  Scene scene(trusting);
  const std::string body = noise(200 * KiB);
  scene.client.start(
      get(secure.on("/large", respond_with(200, body))).stream().with("windowBytes", 1000));
  EXPECT_TRUE(scene.client.read(1000) == body.substr(0, 1000));
  EXPECT_TRUE(scene.is_serving());
  scene.client.notify("http/request/credit", {{"requestId", "s"}, {"bytes", body.size()}});
  EXPECT_TRUE(succeeded(scene.client.collect(), body.substr(1000)));
}

TEST_F(Tls, BadCaFileStopsStartUpAndIsNamed) {
  const TempDir files;
  for (const std::string& path : {files.path("missing.pem"), files.write("junk.pem", "junk")}) {
    EXPECT_TRUE(refuses_to_start({"--ca-file", path}, path));
    EXPECT_TRUE(refuses_to_start({}, path, {.environment = {{"CODEX_CA_CERTIFICATE", path}}}));
  }
}

}  // namespace
}  // namespace exec_server::test
