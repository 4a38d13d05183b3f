#include <csignal>

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

class DoorSignals : public testing::Test {
 protected:
  // Returns the exit status of a proxy that has recorded `path`, and then got these signals.
  int record(const std::string& path, std::initializer_list<int> signals) {
    Server proxy({"proxy", "--ca-dir", folder_.path("ca"), "--record", folder_.path("a.har"),
                  "--record-overwrite", "--record-confirm"});
    const std::string url = origin_.on(path, respond_with(200));
    EXPECT_EQ(HttpClient(proxy.url()).get(url, {{"host", origin_.authority()}}).status, 200);
    for (const int signal : signals) {
      proxy.signal(signal);
    }
    return proxy.wait();
  }

  std::string recorded_url() const {
    return Json::parse(folder_.read("a.har"))["log"]["entries"].at(0)["request"]["url"];
  }

  TempDir folder_;
  Origin origin_;
};

TEST_F(DoorSignals, Sigusr1ConfirmsTheRecordingOfAProxy) {
  ASSERT_EQ(record("/first", {SIGUSR1, SIGTERM}), 0);
  EXPECT_EQ(recorded_url(), origin_.url("/first"));
  record("/unconfirmed", {SIGTERM});
  EXPECT_EQ(recorded_url(), origin_.url("/first"));
  EXPECT_EQ(record("/second", {SIGUSR1, SIGTERM}), 0);
  EXPECT_EQ(recorded_url(), origin_.url("/second"));
}

TEST_F(DoorSignals, Sigusr1HasNoEffectOtherwise) {
  const Server server;
  const std::string url = origin_.on("/", respond_with(200));
  for (const Arguments& command :
       {Arguments{"proxy", "--ca-dir", folder_.path("ca")},
        Arguments{"proxy", "--ca-dir", folder_.path("ca"), "--server", server.url()},
        Arguments{"bridge", "--to", url, "--server", server.url()}}) {
    Server door(command);
    door.signal(SIGUSR1);
    HttpClient tool(door.url());
    const HttpResponse response =
        command[0] == "proxy" ? tool.get(url, {{"host", origin_.authority()}}) : tool.get("/");
    EXPECT_EQ(response.status, 200);
    EXPECT_EQ(door.stop(), 0);
  }
}

// As `kill -USR1 $pid; kill -INT $pid` can look to a process that was not running in between.
TEST_F(DoorSignals, AConfirmationCountsWhenItArrivesTogetherWithTheStop) {
  ASSERT_EQ(record("/", {SIGSTOP, SIGUSR1, SIGINT, SIGCONT}), 0);
  EXPECT_EQ(recorded_url(), origin_.url("/"));

  Server server({"--record", folder_.path("a.har"), "--record-overwrite", "--record-confirm"});
  EXPECT_EQ(RpcClient(server).fetch(get(origin_.on("/direct", respond_with(200)))).status, 200);
  for (const int signal : {SIGSTOP, SIGUSR1, SIGINT, SIGCONT}) {
    server.signal(signal);
  }
  EXPECT_EQ(server.wait(), 0);
  EXPECT_EQ(recorded_url(), origin_.url("/direct"));
}

}  // namespace
}  // namespace exec_server::test
