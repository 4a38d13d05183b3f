#include <exec_server/client.h>

#include <csignal>
#include <filesystem>

#include "tests/common/harness.h"
#include "tests/integration/client/error_of.h"

namespace exec_server::test {
namespace {

TEST(PrivateServer, ServesOnAPrivateSocketAndLeavesNothing) {
  Origin origin;
  client::PrivateServer server({.program = server_binary()});
  const auto folder = std::filesystem::path(Endpoint(server.url()).host).parent_path();
  EXPECT_EQ(std::filesystem::status(folder).permissions(), std::filesystem::perms::owner_all);
  EXPECT_EQ(server.connect().fetch({.url = origin.on("/", respond_with(200, "hi"))}).body, "hi");
  EXPECT_EQ(server.stop(), 0);
  EXPECT_FALSE(std::filesystem::exists(folder));
}

TEST(PrivateServer, ReportsAReplayMissInItsStatus) {
  const TempDir files;
  const auto har = files.write("empty.har", R"({"log":{"version":"1.2","entries":[]}})");
  client::PrivateServer server(
      {server_binary(), {"--replay", har, "--listen", "ws://127.0.0.1:0"}});
  const Port unused;
  EXPECT_EQ(error_of([&] { server.connect().fetch({.url = unused.url()}); }).kind(),
            client::ErrorKind::replay_miss);
  const int status = server.stop();
  EXPECT_GT(status, 0);
  EXPECT_EQ(server.stop(), status);
}

TEST(PrivateServer, SaysWhyItDidNotStart) {
  const auto failure = [](const client::PrivateServerOptions& options) {
    return std::string(error_of([&] { return client::PrivateServer(options); }).what());
  };
  EXPECT_THAT(failure({.program = "/nonexistent"}), testing::ContainsRegex("No such file|127"));
  EXPECT_THAT(failure({server_binary(), {"--no-such-flag"}}), testing::HasSubstr("status 2"));
}

TEST(PrivateServerDeathTest, EndsWhenItsOwnerIsKilled) {
  const TempDir files;
  const auto start_and_die = [&] {
    const client::PrivateServer server({server_binary(), {"--listen=unix://" + files.path("s")}});
    if (std::filesystem::exists(files.path("s"))) std::raise(SIGKILL);
  };
  EXPECT_EXIT(start_and_die(), testing::KilledBySignal(SIGKILL), "");
  wait_until("the server to end", [&] { return !std::filesystem::exists(files.path("s")); });
}

}  // namespace
}  // namespace exec_server::test
