#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

class Stdio : public ::testing::Test, protected Scene {
 protected:
  Stdio() : Scene({}, {}, Transport::stdio) {}
};

// A whole conversation, as a script would pipe it in. The last line has no line end.
std::string conversation_fetching(const std::string& url) {
  return "{\"id\":1,\"method\":\"initialize\",\"params\":{\"clientName\":\"script\"}}\r\n"
         "\r\n \n"
         "{\"method\":\"initialized\"}\n" +
         get(url).as_call(2).dump();
}

void expect_two_lines_with_the_body(const std::string& output, const std::string& body) {
  const std::size_t first_end = output.find('\n');
  EXPECT_EQ(Json::parse(output.substr(0, first_end)).at("id"), 1);
  EXPECT_TRUE(succeeded(Fetched(parse_message(output.substr(first_end + 1))), body));
  EXPECT_TRUE(output.ends_with("}\n"));
}

TEST(StdioScript, PipedConversationIsAnsweredInFull) {
  Origin origin;
  const std::string body = noise(MiB);
  const Finished run = run_exec_server(
      {"--listen", "stdio"}, {}, conversation_fetching(origin.on("/", respond_with(200, body))));
  EXPECT_EQ(run.status, 0);
  expect_two_lines_with_the_body(run.output, body);
}

// Neither regular files nor /dev/null can be watched with epoll.
TEST(StdioScript, InputAndOutputCanBeFiles) {
  Origin origin;
  const TempDir files;
  files.write("in", conversation_fetching(origin.on("/", respond_with(200, "ok"))));
  for (const char* script :
       {R"("$0" --listen stdio <in >out)", R"("$0" --listen stdio:// </dev/null >/dev/null)"}) {
    EXPECT_EQ(
        run_program({"sh", "-c", script, server_binary()}, {.working_directory = files.path()})
            .status,
        0)
        << script;
  }
  expect_two_lines_with_the_body(files.read("out"), "ok");
}

TEST_F(Stdio, PendingWorkFinishesAfterTheEndOfInput) {
  Exchange stream = open_stream();
  const int id = client.start(get(origin.url()));
  Exchange buffered = origin.next();
  server.input().close();
  EXPECT_FALSE(server.exits_within(glance));

  buffered.respond(200, "buffered");
  stream.chunk("streamed");
  stream.end();
  EXPECT_TRUE(succeeded(client.result(id), "buffered"));
  EXPECT_TRUE(succeeded(client.collect(), "streamed"));
  EXPECT_EQ(server.wait(), 0);
}

TEST_F(Stdio, ClosedOutputEndsTheServerAtOnceWithNothingToWrite) {
  Exchange silent = open_stream();
  server.output().close();
  EXPECT_EQ(server.wait(8s), 0);
  EXPECT_TRUE(silent.closes_within());
}

TEST_F(Stdio, MalformedLineGetsAnErrorAndTheNextIsRead) {
  for (const char* line : {"nope", "{\"id\":1,\"method\":\"\xff\"}"}) {
    client.send_text(line);
    EXPECT_TRUE(is_error(client.reply(-1), -32600));
  }
  EXPECT_TRUE(is_serving());
}

}  // namespace
}  // namespace exec_server::test
