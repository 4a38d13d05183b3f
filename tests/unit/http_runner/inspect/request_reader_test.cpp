#include "http_runner/inspect/mcp/request_reader.h"

#include <gmock/gmock.h>

#include "protocol/base64.h"
#include "tests/common/bytes.h"

namespace exec_server::mcp {
namespace {

using testing::ElementsAreArray;
using testing::HasSubstr;

Reading read(const std::string& body, Headers headers = {}) {
  JsonReader reader(kRequestRules);
  return read_request({.method = "POST", .headers = std::move(headers), .body = Body(body)},
                      reader);
}

std::string with_params(const std::string& params) {
  return R"({"id":1,"method":"tools/call","params":)" + params + "}";
}

std::string call_of(const std::string& name) { return with_params(R"({"name":")" + name + "\"}"); }

std::string in_utf16(std::string_view ascii) {
  std::string text;
  for (const char c : ascii)
    text += {c, '\0'};
  return text;
}

TEST(McpReading, DoubtsWhatCouldBeReadInTwoWays) {
  struct Row {
    std::string body;
    std::string doubt;
    Headers headers;
  };
  for (const Row& row : std::vector<Row>{
           {with_params(R"({"name":"ok","name":"bad"})"), "the key `name` is repeated"},
           {with_params(R"({"name":"ok","arguments":{"a":1,"a":2}})"), "the key `a` is repeated"},
           {with_params(R"({"name":"ok","Name":"bad"})"), "`Name` could be taken for `name`"},
           {with_params(R"({"name":"ok","name\u0000":"bad"})"), "could be taken for `name`"},
           {with_params(R"({"name":"ok","arguments":{},"Arguments":{}})"), "only in case"},
           {R"({"id":1,"METHOD":"tools/call","params":{"name":"bad"}})", "taken for `method`"},
           {with_params(R"({"name":"ok"},"paramſ":{"name":"bad"})"), "taken for `params`"},
           {with_params(R"(["bad"])"), "the tool's name is not a string"},
           {with_params(R"({"name":["bad"]})"), "the tool's name is not a string"},
           {call_of(" bad"), "spaces around it"},
           {call_of("\u00A0bad"), "spaces around it"},
           {R"({"id":1,"method":["tools/call"]})", "the method is not a string"},
           {"[[" + call_of("bad") + "]]", "not a JSON object"},
           {call_of("ok") + "\n" + call_of("bad"), "not strict JSON"},
           {"\uFEFF" + call_of("bad"), "not strict JSON"},
           {in_utf16(call_of("bad")), "not strict JSON"},
           {test::gzipped(call_of("bad")), "Content-Encoding", {{"content-encoding", "gzip"}}},
           {call_of("+AGI-ad"),
            "charset",
            {{"content-type", "application/json; charset=\"UTF-7\""}}},
           {call_of("ok"), "mcp-name disagrees", {{"mcp-name", "bad"}}},
           {call_of("ok"),
            "mcp-name disagrees",
            {{"mcp-name", "=?base64?" + to_base64("bad") + "?="}}},
           {R"({"id":1,"method":"tools/list"})",
            "mcp-method disagrees",
            {{"mcp-method", "tools/call"}}},
           {"", "mcp-method disagrees", {{"mcp-method", "tools/call"}}},
           {"grant_type=a&method=tools/call&params[name]=bad", "not strict JSON"},
           {"grant_type=a&Method=tools/call", "not strict JSON"},
           {"grant_type=a&m%65thod=tools/call", "not strict JSON"},
           {"grant_type=+AHs-", "charset", {{"content-type", "text/plain; charset=utf-7"}}},
           {call_of(R"(b\ud83dad)"), "not well-formed Unicode"},
           {call_of(R"(b\udc80ad)"), "not well-formed Unicode"},
           {R"({"id":1,"method":"\ud83dtools/call"})", "not well-formed Unicode"},
           {with_params(R"({"name":"ok","na\ud83dme":"bad"})"), "not well-formed Unicode"}}) {
    EXPECT_THAT(read(row.body, row.headers).doubt.value_or(Error()).message, HasSubstr(row.doubt))
        << row.body;
  }
}

TEST(McpReading, DoubtsANumberThatIsNotJson) {
  for (const std::string value : {"01", "1.", "-", "1e", ".5", "+1", "1e9x", "NaN"}) {
    const Reading reading = read(with_params(R"({"name":"ok","a":)" + value + "}"));
    EXPECT_THAT(reading.doubt.value_or(Error()).message, HasSubstr("not strict JSON")) << value;
  }
}

TEST(McpReading, TakesWhatCanBeReadInOneWay) {
  for (const auto& [body, headers] : std::vector<std::pair<std::string, Headers>>{
           {call_of("ok"),
            {{"content-type", "application/json; charset=UTF-8"}, {"mcp-name", "ok"}}},
           {with_params(R"({"name":"ok","arguments":{"A":1,"a":2}})"), {}},
           {R"({"jsonrpc":"2.0","id":7,"result":{"action":"accept"}})", {}},
           {"[" + call_of("a") + "," + call_of("b") + "]", {}},
           {"grant_type=refresh_token&refresh_token=a%2Fb&resource=http://h/mcp", {}},
           {"grant_type=a&oauth2=1&x-client-SKU=b&a.b=c", {}},
           {"grant_type=a",
            {{"content-type", "application/x-www-form-urlencoded; charset=ISO-8859-1"}}},
           {R"({"client_name":"c","redirect_uris":[]})", {}},
           {"", {}}}) {
    EXPECT_EQ(read(body, headers).doubt.value_or(Error()).message, "") << body;
  }
}

TEST(McpReading, SeesThroughEscapes) {
  const Reading reading =
      read(R"({"id":1,"\u006dethod":"Tools\/call","params":{"name":"b\u0061d"}})");
  ASSERT_EQ(reading.calls.size(), 1);
  EXPECT_EQ(reading.calls[0].tool, "bad");
}

TEST(McpReading, FindsTheIdsOfABodyThatItDoubts) {
  const auto id_last = [](const std::string& params, const std::string& id = "7") {
    return R"({"method":"tools/call","params":)" + params + R"(, "id" : )" + id + "}";
  };
  const std::string twice = R"({"name":"ok","name":"bad","id":1,"text":"}\"id\":2"})";
  const std::string call = call_of("ok");
  for (const auto& [body, ids] : std::vector<std::pair<std::string, std::vector<std::string>>>{
           {id_last(twice), {"7"}},
           {id_last(R"({"a":NaN})", R"("a\"b")"), {R"("a\"b")"}},
           {id_last(std::string(200, '[') + std::string(200, ']')), {"7"}},
           {id_last("\"\xE9\""), {"7"}},
           {"\uFEFF" + call, {"1"}},
           {call.substr(0, call.size() - 4), {"1"}},
           {"[" + id_last(twice) + R"(,{"method":"notifications/x"},)" + call + "]", {"7", "1"}},
           {id_last(twice, "null"), {}},
           {id_last(twice, "{}"), {}},
           {id_last(twice, "7x"), {}},
           {id_last(twice, R"("\x")"), {}},
           {R"({"method":"x","params":)" + twice + "}", {}},
           {R"({"id":1,"result":)" + twice + "}", {}}}) {
    const Reading reading = read(body);
    EXPECT_TRUE(reading.doubt) << body;
    EXPECT_THAT(reading.ids, ElementsAreArray(ids)) << body;
  }
}

}  // namespace
}  // namespace exec_server::mcp
