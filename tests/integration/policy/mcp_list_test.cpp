#include "tests/integration/policy/scene.h"

namespace exec_server::test {
namespace {

const std::string kList = R"({"id":1,"result":{"tools":[{"name":"bad"},{"name":"ok"}]}})";
const std::string kFilteredList = R"({"id":1,"result":{"tools":[{"name":"ok"}]}})";

std::string event_of(const std::string& data) { return "data: " + data + "\n\n"; }

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) {
    all += text;
  }
  return all;
}

// More items than the limit on JSON values.
std::string many_items() { return repeated("0,", 262'144) + "0"; }

class McpList : public PolicyScene {
 protected:
  void SetUp() override {
    start(R"(
[[allow]]
hosts = "{api}"
[[deny]]
hosts = "{api}"
mcp_tools = "bad")");
  }

  Fetched get_stream(const std::string& events) {
    return fetch(get(serve("text/event-stream", events)).stream());
  }

  Fetched ask_for_list(const std::string& type, const std::string& answer) {
    return fetch(
        post(serve(type, answer), R"({"jsonrpc":"2.0","id":1,"method":"tools/list"})").stream());
  }

 private:
  std::string serve(const std::string& type, const std::string& body) {
    return api.on("/" + std::to_string(++count_),
                  respond_with(200, body, {{"content-type", type}}));
  }

  int count_ = 0;
};

TEST_F(McpList, IsFilteredAfterMillionsOfComments) {
  const std::string comments = repeated(":\n", 4 * MiB);
  const Fetched fetched = get_stream(comments + event_of(kList));
  EXPECT_EQ(fetched.error, "");
  EXPECT_TRUE(fetched.body == comments + event_of(kFilteredList));
}

TEST_F(McpList, IsFilteredAmongMillionsOfLineEnds) {
  const std::string padding(15 * MiB, '\n');
  const Fetched fetched = ask_for_list("application/json", padding + kList);
  EXPECT_EQ(fetched.error, "");
  EXPECT_TRUE(fetched.body == padding + kFilteredList);
}

TEST_F(McpList, IsFilteredWhenItsKeysHaveEscapes) {
  for (const std::string start :
       {R"({"result":{"\u0074ools":)", R"({"r\u0065sult":{"too\u006Cs":)"}) {
    const std::string list = start + R"([{"name":"bad"}]}})";
    EXPECT_EQ(ask_for_list("application/json", list).body, start + "[]}}");
    EXPECT_EQ(get_stream(event_of(list)).body, event_of(start + "[]}}"));
  }
}

TEST_F(McpList, EndsAGetStreamIfItCannotBeRead) {
  const std::string start = R"({"id":1,"result":{"tools":[{"name":"bad"})";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {start + "," + many_items() + "]}}", "more than the limit of 262144 JSON values"},
      {start + R"(],"a":1,"a":2}})", "the key `a` is repeated"},
      {start + R"(],"a":NaN}})", "a number is malformed"},
      {start + "],\"a\":\"\xff\"}}", "not UTF-8"}};
  for (const auto& [list, cause] : cases) {
    const Fetched fetched = get_stream(event_of("{}") + event_of(list) + event_of("{}"));
    EXPECT_EQ(fetched.body.substr(0, 100), event_of("{}")) << cause;
    EXPECT_EQ(fetched.kind, "protocol");
    EXPECT_THAT(fetched.error, HasSubstr("the list of MCP tools cannot be read"));
    EXPECT_THAT(fetched.error, HasSubstr(cause));
  }
}

TEST_F(McpList, LetsAGetStreamCarryWhatIsNoList) {
  for (const std::string& data :
       {std::string(R"(the "result" of "tools" in plain words)"),
        std::string(R"({"method":"log","params":{"tools":NaN}})"),
        R"({"id":1,"result":{"structuredContent":{"tools":[)" + many_items() + "]}}}"}) {
    const Fetched fetched = get_stream(event_of(data) + event_of(kList));
    EXPECT_EQ(fetched.error, "");
    EXPECT_TRUE(fetched.body == event_of(data) + event_of(kFilteredList)) << data.substr(0, 40);
  }
}

}  // namespace
}  // namespace exec_server::test
