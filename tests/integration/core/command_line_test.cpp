#include <csignal>

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

TEST(CommandLine, PrintsTheBoundUrlAsStdoutsOnlyLine) {
  for (const Arguments& flags : {Arguments{}, Arguments{"--listen", "ws://127.0.0.1:0"},
                                 Arguments{"--listen", "ws://localhost:0"}}) {
    Scene scene(flags);
    EXPECT_THAT(scene.server.url(), ::testing::MatchesRegex(R"(ws://127\.0\.0\.1:[1-9][0-9]*)"));
    EXPECT_TRUE(scene.is_serving());
    scene.client.disconnect();
    EXPECT_EQ(scene.server.stop(), 0);
    EXPECT_EQ(scene.server.output().read_to_end(), "");
  }
}

TEST(CommandLine, HelpAndVersionGoToStdout) {
  const Finished help = run_exec_server({"--help"});
  EXPECT_EQ(help.status, 0);
  for (const char* flag :
       {"--listen", "--exit-on-stdin-close", "--concurrent-requests", "--ca-file", "--http2",
        "--max-message-size", "--max-response-size", "--max-memory", "--max-requests",
        "--max-connections", "--max-request-time", "--allow-origin"}) {
    EXPECT_TRUE(contains(help.output, flag));
  }
  const Finished version = run_exec_server({"--version"});
  EXPECT_EQ(version.status, 0);
  EXPECT_TRUE(contains(version.output, EXEC_SERVER_VERSION));
}

TEST(CommandLine, BadFlagStopsStartUpAndIsNamed) {
  for (const Arguments& flags : std::vector<Arguments>{{"--no-such-flag"},
                                                       {"--concurrent-requests", "0"},
                                                       {"--concurrent-requests", "-1"},
                                                       {"--max-memory", "lots"},
                                                       {"--max-memory", "99999999999999GiB"},
                                                       {"--max-requests", "0"},
                                                       {"--socket-mode", "0660"},
                                                       {"--allow", "a.test b.test"},
                                                       {"--max-request-time", "2 fortnights"},
                                                       {"--listen", "http://127.0.0.1:0"},
                                                       {"--listen", "ws://name.test:0"},
                                                       {"--listen", "ws://127.0.0.1"},
                                                       {"--listen", "ws://127.0.0.1:65536"}}) {
    EXPECT_TRUE(refuses_to_start(flags, flags.front())) << flags.back();
  }
}

TEST(CommandLine, UnknownOptionIsBlamedInPlaceOfTheWordsAfterIt) {
  for (const Arguments& words : {Arguments{"fetch", "--proxy", "hunter2", "http://a.test/"},
                                 Arguments{"check", "--proxy=hunter2", "http://a.test/"}}) {
    const Finished run = run_exec_server(words);
    EXPECT_EQ(run.status, 2);
    EXPECT_TRUE(contains(run.errors, "unknown option --proxy\n"));
    EXPECT_FALSE(contains(run.errors, "hunter2"));
  }
}

TEST(CommandLine, TakenPortStopsStartUp) {
  const Port taken;
  taken.listen();
  const Finished run = run_exec_server({"--listen", "ws://" + taken.authority()});
  EXPECT_EQ(run.status, 1);
  EXPECT_TRUE(contains(run.errors, taken.authority()));
  EXPECT_TRUE(contains(run.errors, "in use"));
}

TEST(CommandLine, Http2EitherWorksOrNamesTheLibcurlThatItNeeds) {
  const Finished run = run_exec_server({"--http2", "--listen", "stdio"});
  EXPECT_TRUE(run.status == 0 || contains(run.errors, "8.14")) << run.errors;
}

TEST(CommandLine, ClosedStdinEndsTheServerOnlyWhenAskedTo) {
  Scene staying;
  staying.server.input().close();
  EXPECT_TRUE(staying.is_serving());

  Scene leaving({"--exit-on-stdin-close"});
  leaving.server.input().write("input is not the end\n");
  EXPECT_TRUE(leaving.is_serving());
  leaving.server.input().close();
  EXPECT_EQ(leaving.client.websocket().wait_for_close().code, 1001);
  leaving.client.disconnect();
  EXPECT_EQ(leaving.server.wait(), 0);
  EXPECT_FALSE(staying.server.exits_within(0s));
}

TEST(CommandLine, SignalClosesClientsWithAReason) {
  for (const int number : {SIGTERM, SIGINT}) {
    Scene scene;
    EXPECT_TRUE(scene.is_serving());
    scene.server.signal(number);
    const CloseFrame close = scene.client.websocket().wait_for_close();
    EXPECT_EQ(close.code, 1001);
    EXPECT_NE(close.reason, "");
    scene.client.disconnect();
    EXPECT_EQ(scene.server.wait(), 0);
  }
}

}  // namespace
}  // namespace exec_server::test
