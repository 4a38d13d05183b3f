#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>
#include <sstream>

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

std::string scrape(Server& server) { return HttpClient(server.url()).get("/metrics").body; }

double sample(Server& server, const std::string& name) {
  const std::string text = scrape(server);
  const std::string start = "\nexec_server_" + name + " ";
  const std::size_t at = text.find(start);
  if (at == std::string::npos) throw std::runtime_error("no " + name + " in\n" + text);
  return std::stod(text.substr(at + start.size()));
}

TEST(Metrics, CountOutcomesBytesAndLatency) {
  Scene scene;
  const std::string url = scene.origin.on("/", respond_with(500, "12345"));
  scene.client.fetch(post(url, "abc"));
  scene.client.fetch(get(url).stream());
  scene.client.fetch(get(url).with("timeoutMs", 0));
  scene.client.fetch(get("ftp://host/"));

  EXPECT_EQ(sample(scene.server, R"(requests_total{outcome="ok"})"), 2);
  EXPECT_EQ(sample(scene.server, R"(requests_total{outcome="timeout"})"), 1);
  EXPECT_EQ(sample(scene.server, R"(requests_total{outcome="invalid"})"), 1);
  EXPECT_EQ(sample(scene.server, "request_body_bytes_total"), 3);
  EXPECT_EQ(sample(scene.server, "response_body_bytes_total"), 10);
  EXPECT_EQ(sample(scene.server, R"(request_latency_seconds_bucket{le="+Inf"})"), 2);
  EXPECT_GT(sample(scene.server, "request_latency_seconds_sum"), 0);
}

TEST(Metrics, GaugesRiseWithAPausedStreamAndFallWhenItsClientLeaves) {
  Scene scene;
  scene.client.start(get(scene.origin.url()).stream());
  Exchange exchange = scene.origin.next();
  exchange.write("HTTP/1.1 200 OK\r\n\r\n");
  write_until_paused(exchange);
  for (const char* gauge : {"open_sessions", "open_requests", "open_streams", "paused_transfers"}) {
    EXPECT_EQ(sample(scene.server, gauge), 1) << gauge;
  }
  EXPECT_GE(sample(scene.server, "open_connections"), 2);
  EXPECT_GT(sample(scene.server, "buffered_bytes"), 100 * KiB);

  scene.client.disconnect();
  wait_until("the session to end", [&] { return sample(scene.server, "open_sessions") == 0; });
  for (const char* gauge :
       {"open_requests", "open_streams", "paused_transfers", "buffered_bytes"}) {
    EXPECT_EQ(sample(scene.server, gauge), 0) << gauge;
  }
  EXPECT_EQ(sample(scene.server, R"(requests_total{outcome="cancelled"})"), 1);
}

TEST(Metrics, DenialsGoByRuleWithNoClientTextAndPromtoolAcceptsThem) {
  const TempDir folder;
  Scene scene({"--policy", folder.write("policy.toml", R"(
    [[deny]]
    name = 'no "admin" \ here'
    hosts = "127.0.0.1"
    paths = "/admin"
  )")});
  scene.client.fetch(get(scene.origin.url("/admin/client-text")));
  scene.client.fetch(get(scene.origin.url("/client-text")));

  EXPECT_EQ(sample(scene.server, R"(denials_total{rule="no \"admin\" \\ here"})"), 1);
  EXPECT_EQ(sample(scene.server, R"(requests_total{outcome="denied"})"), 2);
  const std::string text = scrape(scene.server);
  EXPECT_FALSE(contains(text, "client-text"));
  const Finished check = run_program({"promtool", "check", "metrics"}, {}, text);
  EXPECT_EQ(check.status, 0) << check.errors;
}

TEST(Metrics, NeedTheSameTokenAsEverythingButReadyz) {
  const TempDir folder;
  Server server({"--ws-auth", "capability-token", "--ws-token-file", folder.write("token", "t")});
  HttpClient client(server.url());
  EXPECT_EQ(client.get("/metrics").status, 401);
  server.wait_for_error_text("401 (1 so far): missing websocket bearer token");
  EXPECT_TRUE(contains(client.get("/metrics", {{"authorization", "Bearer t"}}).body,
                       "http_refusals_total{status=\"401\"} 1\n"));
  EXPECT_EQ(client.get("/readyz").status, 200);
}

TEST(Logs, AreOneJsonObjectALineWhateverAClientSends) {
  Origin origin;
  Server server({"--log-level", "debug", "--log-format", "json"});
  RpcClient client(server.url(), {}, Handshake::manual);
  client.initialize({{"clientName", "two\nlines \"quoted\" \x1b[31m"}});
  client.fetch(get(origin.on("/path", respond_with(200)) + "?token=hunter2"));
  server.wait_for_error_text("/path: ok");

  std::istringstream lines(server.errors());
  for (std::string line; std::getline(lines, line);) {
    const Json entry = Json::parse(line);
    EXPECT_TRUE(entry["time"].is_string() && entry["level"].is_string()) << line;
    EXPECT_EQ(entry["message"].get<std::string>().find_first_of("\n\x1b"), std::string::npos);
  }
  EXPECT_TRUE(contains(server.errors(), "quoted"));
  EXPECT_FALSE(contains(server.errors(), "hunter2"));
}

TEST(Logs, GiveAStartUpErrorInTheirFormatAtAnyLevel) {
  const Finished run =
      run_exec_server({"--log-format", "json", "--log-level", "off", "--policy", "missing.toml"});
  EXPECT_EQ(run.status, 1);
  const Json entry = Json::parse(run.errors);
  EXPECT_EQ(entry["level"], "error");
  EXPECT_TRUE(contains(entry["message"].get<std::string>(), "cannot read missing.toml"));
}

TEST(Logs, NameTheClientOfARefusedCall) {
  Scene scene({"--log-level", "debug", "--rate-limit", "0.001/s"});
  EXPECT_TRUE(scene.is_serving());
  scene.client.fetch(get("hunter2:password@host/"));
  scene.server.wait_for_error_text("debug: refused an invalid call of anonymous");
  for (int count = 0; count < 4; ++count) {
    EXPECT_TRUE(failed_as(scene.client.fetch(get(scene.origin.url())), "overloaded"));
  }
  scene.server.wait_for_error_text("warn: overload stopped a call of anonymous (4 so far)");
  EXPECT_TRUE(contains(scene.server.errors(), "--rate-limit"));
  EXPECT_FALSE(contains(scene.server.errors(), "(3 so far)"));
  EXPECT_FALSE(contains(scene.server.errors(), "hunter2"));
}

TEST(Logs, WarnOfOverloadAfterACallHasBegun) {
  Scene scene({"--max-memory", "256KiB"});
  const std::string url = scene.origin.on("/", respond_with(200, noise(MiB)));
  EXPECT_TRUE(failed_as(scene.client.fetch(get(url)), "overloaded"));
  scene.server.wait_for_error_text("(1 so far): no room is left in --max-memory");
}

TEST(Logs, CarryAPriorityOnlyIfStderrIsTheJournal) {
  const auto errors_with = [](const std::string& stream) {
    const std::string script = "export JOURNAL_STREAM=" + stream + R"(
      "$0" --listen stdio; "$0" --policy missing.toml)";
    return run_program({"sh", "-c", script, server_binary()}).errors;
  };
  const std::string journal = errors_with("$(stat -L -c %d:%i /proc/$$/fd/2)");
  EXPECT_TRUE(journal.starts_with("<4>2")) << journal;
  EXPECT_TRUE(contains(journal, "\n<3>Error: "));
  EXPECT_FALSE(contains(errors_with("1:1"), "<"));
}

TEST(ServiceManager, HearsOfReadinessOnceTheServerListens) {
  const TempDir folder;
  for (const std::string& name : {folder.path("notify"), "@" + folder.path("abstract")}) {
    sockaddr_un address{.sun_family = AF_UNIX};
    name.copy(address.sun_path, name.size());
    if (name.starts_with('@')) address.sun_path[0] = '\0';
    const UniqueFd manager(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
    ASSERT_EQ(::bind(manager.get(), reinterpret_cast<sockaddr*>(&address), size), 0);

    const std::string url = "unix://" + folder.path("socket");
    const Process server({server_binary(), "--listen", url},
                         {.environment = {{"NOTIFY_SOCKET", name}}});
    std::array<char, 32> message{};
    wait_until("a notification", [&] {
      return ::recv(manager.get(), message.data(), message.size() - 1, MSG_DONTWAIT) > 0;
    });
    EXPECT_STREQ(message.data(), "READY=1");
    EXPECT_EQ(HttpClient(url).get("/readyz").status, 200);
  }
}

TEST(Logs, SayWhichPartsAReloadTookAndWhichItKept) {
  const TempDir folder;
  Server server({"--policy", folder.write("policy.toml", "allow.hosts = 'a.test'")});
  folder.write("policy.toml", "nonsense");
  server.signal(SIGHUP);
  server.wait_for_error_text("reloaded the trusted roots\n");
  EXPECT_TRUE(contains(server.errors(), "reload failed; keeping the old policy: "));
  EXPECT_EQ(sample(server, "reload_failures_total"), 1);
}

TEST(Logs, DoNotWarnOfAMissingPolicyWhenNothingCanBeFetched) {
  const TempDir folder;
  Server replaying({"--replay", folder.write("a.har", R"({"log": {"entries": []}})")});
  EXPECT_EQ(replaying.stop(), 0);
  EXPECT_FALSE(contains(replaying.errors(), "no policy"));
  Server().wait_for_error_text("no policy");
}

TEST(Logs, LeaveOutWhatIsBelowTheLevel) {
  Server server({"--log-level", "error"});
  EXPECT_EQ(server.stop(), 0);
  EXPECT_EQ(server.errors(), "");
}

TEST(Logs, AStalledStderrStallsNoClientAndNoExit) {
  // Stderr becomes the pipe of stdout, which nobody reads after the URL.
  Process server(
      {"sh", "-c", R"(exec "$0" --allow 127.0.0.1 --log-level debug 2>&1)", server_binary()});
  std::string url;
  while (!url.starts_with("ws://")) {
    url = server.output().read_line();
  }
  RpcClient client(url);
  const Port not_allowed;
  const Params denied = get("http://" + not_allowed.authority() + "/" + std::string(4000, 'x'));
  for (int count = 0; count < 1500; ++count) {
    ASSERT_TRUE(failed_as(client.fetch(denied), "denied"));
  }
  server.signal(SIGTERM);
  EXPECT_EQ(server.wait(), 0);
}

}  // namespace
}  // namespace exec_server::test
