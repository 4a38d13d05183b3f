#include <csignal>
#include <filesystem>

#include "support/file.h"
#include "tests/integration/access/admission.h"

namespace exec_server::test {
namespace {

std::filesystem::perms mode_of(const std::string& path) {
  return std::filesystem::status(path).permissions();
}

TEST(Listeners, EachHasALineAndServesUnderTheSameAuthentication) {
  const TempDir files;
  Authority authority;
  const Certificate certificate = authority.issue();
  const JwtIssuer issuer;
  const Server server(issuer.flags({"--listen", "ws://127.0.0.1:0", "--listen", "wss://127.0.0.1:0",
                                    "--listen", "unix://" + files.path("s"), "--tls-cert",
                                    certificate.cert_file, "--tls-key", certificate.key_file}));
  EXPECT_EQ(Endpoint(server.url(0)).scheme, "ws");
  EXPECT_EQ(Endpoint(server.url(1)).scheme, "wss");
  EXPECT_EQ(server.url(2), "unix://" + files.path("s"));

  Origin origin;
  const std::string body = noise(300 * KiB);
  origin.on("/", respond_with(200, body));
  ConnectOptions options = issuer.as("ci");
  options.ca_file = authority.ca_file();
  for (std::size_t i = 0; i < 3; ++i) {
    EXPECT_TRUE(RpcClient(server.url(i), options).fetch(get(origin.url()).stream()).body == body);
    EXPECT_THAT(admission(server.url(i), {.ca_file = authority.ca_file()}), HasSubstr("401"));
  }
}

TEST(Listeners, SighupReplacesTheCertificateUnlessTheNewOneIsBad) {
  const TempDir files;
  const auto install = [&](Authority& authority) {
    const Certificate certificate = authority.issue();
    files.write("cert", *read_file(certificate.cert_file, MiB));
    files.write("key", *read_file(certificate.key_file, MiB));
  };
  Authority first;
  Authority second;
  install(first);
  Server server({"--listen", "wss://127.0.0.1:0", "--tls-cert", files.path("cert"), "--tls-key",
                 files.path("key")});
  RpcClient early(server.url(), {.ca_file = first.ca_file()});

  install(second);
  server.signal(SIGHUP);
  server.wait_for_error_text("reloaded");
  EXPECT_EQ(admission(server.url(), {.ca_file = second.ca_file()}), "admitted");
  EXPECT_TRUE(early.call("environment/info").contains("result"));

  files.write("key", "not a key");
  server.signal(SIGHUP);
  server.wait_for_error_text("reload failed");
  EXPECT_EQ(admission(server.url(), {.ca_file = second.ca_file()}), "admitted");
}

TEST(Listeners, AMistakeInTheTlsFlagsStopsStartUp) {
  Authority authority;
  const Certificate certificate = authority.issue();
  const auto wss_with_key = [&](const std::string& key) {
    return Arguments{
        "--listen", "wss://127.0.0.1:0", "--tls-cert", certificate.cert_file, "--tls-key", key};
  };
  EXPECT_TRUE(refuses_to_start({"--listen", "wss://127.0.0.1:0"}, "needs --tls-cert"));
  EXPECT_TRUE(refuses_to_start({"--tls-cert", certificate.cert_file}, "need a wss:// listener"));
  EXPECT_TRUE(refuses_to_start(wss_with_key(certificate.cert_file), "--tls-key: cannot use"));
  EXPECT_TRUE(refuses_to_start(wss_with_key(certificate.key_file + ".missing"), "No such file"));
}

TEST(UnixSocket, IsPrivateUnlessToldOtherwise) {
  const TempDir files;
  const Server closed({"--listen", "unix://" + files.path("a")});
  EXPECT_EQ(mode_of(files.path("a")), std::filesystem::perms(0600));
  const Server shared({"--listen", "unix://" + files.path("b"), "--socket-mode", "0660"});
  EXPECT_EQ(mode_of(files.path("b")), std::filesystem::perms(0660));
  EXPECT_TRUE(refuses_to_start({"--socket-mode", "0999"}, "not an octal mode"));
}

TEST(UnixSocket, ReplacesAStaleSocketAndNothingElse) {
  const TempDir files;
  const Arguments flags = {"--listen", "unix://" + files.path("s")};
  Server first(flags);
  EXPECT_TRUE(refuses_to_start(flags, "in use"));
  EXPECT_EQ(admission(first.url()), "admitted");

  // A second name for the socket outlives the server, as its own would after a crash.
  std::filesystem::create_hard_link(files.path("s"), files.path("stale"));
  first.stop();
  EXPECT_FALSE(std::filesystem::exists(files.path("s")));
  EXPECT_EQ(admission(Server({"--listen", "unix://" + files.path("stale")}).url()), "admitted");

  EXPECT_TRUE(
      refuses_to_start({"--listen", "unix://" + files.write("file", "precious")}, "not a socket"));
  EXPECT_EQ(files.read("file"), "precious");
}

TEST(Listeners, BeyondLoopbackNeedAuthenticationOrConsent) {
  // The second --listen ends start-up before anything is bound.
  for (const char* url : {"ws://0.0.0.0:0", "ws://[::]:0", "wss://192.0.2.1:0"}) {
    const Arguments flags = {"--listen", url, "--listen", "the-next-flag"};
    EXPECT_TRUE(refuses_to_start(flags, "--allow-unauthenticated"));
    EXPECT_TRUE(refuses_to_start(JwtIssuer().flags(flags), "the-next-flag"));
  }
  EXPECT_TRUE(refuses_to_start(
      {"--allow-unauthenticated", "--listen", "ws://0.0.0.0:0", "--listen", "the-next-flag"},
      "the-next-flag"));
}

TEST(HostHeader, MustBeLoopbackOnALoopbackPortWithoutAuthentication) {
  const TempDir files;
  const Server open({"--listen", "ws://127.0.0.1:0", "--listen", "unix://" + files.path("s")});
  const auto naming = [](const std::string& host) { return ConnectOptions{{{"Host", host}}}; };
  for (const char* host : {"localhost", "LocalHost:1", "127.0.0.2:80", "[::1]:9"}) {
    EXPECT_EQ(admission(open.url(), naming(host)), "admitted") << host;
  }
  for (const char* host : {"rebound.test", "localhost.rebound.test", "127.0.0.1.rebound.test",
                           "rebound.test@localhost", "0.0.0.0"}) {
    EXPECT_THAT(admission(open.url(), naming(host)), HasSubstr("403")) << host;
    EXPECT_EQ(HttpClient(open.url()).post_json("/rpc", "{}", naming(host).headers).status, 403);
  }
  EXPECT_EQ(admission(open.url(1), naming("any.test")), "admitted");

  const JwtIssuer issuer;
  ConnectOptions options = issuer.as("ci");
  options.headers.emplace_back("Host", "balancer.test");
  EXPECT_EQ(admission(Server(issuer.flags()).url(), options), "admitted");
}

TEST(BrowserOrigin, NeedsBothTheFlagAndAToken) {
  const JwtIssuer issuer;
  const Server server(issuer.flags({"--allow-origin", "HTTPS://App.test:443/"}));
  const auto answer_to = [&](const std::string& page, ConnectOptions options) {
    options.headers.emplace_back("Origin", page);
    return admission(server.url(), options);
  };
  EXPECT_EQ(answer_to("https://app.test", issuer.as("ci")), "admitted");
  EXPECT_THAT(answer_to("https://app.test", {}), HasSubstr("401"));
  EXPECT_THAT(answer_to("https://app.test.evil.test", issuer.as("ci")), HasSubstr("403"));
  EXPECT_TRUE(refuses_to_start({"--allow-origin", "*"}, "is not one origin"));
}

}  // namespace
}  // namespace exec_server::test
