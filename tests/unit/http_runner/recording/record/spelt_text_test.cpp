#include <nlohmann/json.hpp>

#include "http_runner/recording/record/redaction.h"
#include "support/text.h"
#include "tests/unit/http_runner/recording/samples.h"

namespace exec_server::recording {
namespace {

using Json = nlohmann::json;

// An event with @ for its string and # for the number of its text.
struct Api {
  std::string event;
  std::string pointer;  // to the string
  std::string before = "data: ";
  std::string after = "\n\n";
};

const std::vector<Api> kApis = {
    {R"({"id":"c","choices":[{"index":#,"delta":{"content":@}}]})", "/choices/0/delta/content"},
    {R"({"choices":[{"index":0,"delta":{"tool_calls":[{"index":#,"function":{"arguments":@}}]}}]})",
     "/choices/0/delta/tool_calls/0/function/arguments"},
    {R"({"type":"response.output_text.delta","item_id":"m#","delta":@})", "/delta"},
    {R"({"index":#,"delta":{"type":"input_json_delta","partial_json":@}})", "/delta/partial_json",
     "event: content_block_delta\r\ndata:", "\r\n\r\n"},
    {R"({"candidates": [{"content": {"parts": [{"text": @}]}, "index": #}]})",
     "/candidates/0/content/parts/0/text"},
    {R"({"index":#,"message":{"content":@},"done":false})", "/message/content", "", "\n"},
};

// Two texts take turns: `text`, in pieces of `size`, and one that has no credential.
std::vector<std::string> events_for(const Api& api, const std::string& text, std::size_t size) {
  std::vector<std::string> events;
  const auto add = [&](const char* number, const std::string& piece) {
    events.push_back(replace_all(replace_all(api.event, "#", number), "@", Json(piece).dump()));
  };
  for (std::size_t at = 0; at < text.size(); at += size) {
    add("0", text.substr(at, size));
    add("1", " other");
  }
  return events;
}

std::string first_text_in(const Api& api, const std::vector<std::string>& events) {
  std::array<std::string, 2> texts;
  for (std::size_t at = 0; at < events.size(); ++at) {
    texts.at(at % 2) +=
        Json::parse(events[at]).at(Json::json_pointer(api.pointer)).get<std::string>();
  }
  EXPECT_EQ(replace_all(texts[1], " other", ""), "");
  return texts[0];
}

Entry streaming(const Api& api, const std::vector<std::string>& events) {
  Entry entry = entry_for("POST", "http://a.test/");
  for (const std::string& event : events) {
    const std::string piece = api.before + event + api.after;
    entry.body.append(piece);
    entry.pieces.push_back({piece.size()});
  }
  return entry;
}

std::vector<std::string> events_in(const Api& api, const Entry& entry) {
  std::vector<std::string> events;
  std::string_view rest = entry.body.view();
  for (const Piece& piece : entry.pieces) {
    events.emplace_back(rest.substr(0, piece.size).substr(api.before.size()));
    rest.remove_prefix(piece.size);
  }
  return events;
}

Redactor::Labels redact(Entry& entry) {
  return Redactor(RedactionRules()).redact(entry, std::vector<std::string>{"policy/held-1"});
}

// What one string with all of `text` becomes.
std::string hidden_whole(const std::string& text) {
  Entry entry = streaming(kApis[0], events_for(kApis[0], text, text.size()));
  redact(entry);
  return first_text_in(kApis[0], events_in(kApis[0], entry));
}

// Each with the credential that it holds.
const std::vector<std::pair<std::string, std::string>> kTexts = {
    {"Use ghp_q7Zk2mVx9TfB4nLw8RcY3hJdP0o9I8u7Y6t5 for that.",
     "q7Zk2mVx9TfB4nLw8RcY3hJdP0o9I8u7Y6t5"},
    {R"({"cmd":"echo \"a\"","password":"Hq8sLw2Zx7Vb"})", "Hq8sLw2Zx7Vb"},
    {"it is policy/held-1", "policy/held-1"},
    {"-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIq7Zk2mVx9TfB4nLw8RcY3hJd\n"
     "P0o9I8u7Y6t5R4e3W2q1L0k9\n-----END PRIVATE KEY-----\n",
     "P0o9I8u7Y6t5R4e3W2q1L0k9"},
};

TEST(SpeltText, ACredentialIsHiddenAsInOneStringWhereverTheEventsCutIt) {
  for (const auto& [text, credential] : kTexts) {
    const std::string expected = hidden_whole(text);
    ASSERT_THAT(expected, Not(HasSubstr(credential.substr(4))));
    for (const Api& api : kApis) {
      for (const std::size_t size : {1U, 2U, 3U, 5U, 11U, 30U}) {
        Entry entry = streaming(api, events_for(api, text, size));
        EXPECT_FALSE(redact(entry).empty());
        EXPECT_EQ(first_text_in(api, events_in(api, entry)), expected) << api.event << size;
        EXPECT_THAT(redact(entry), testing::IsEmpty()) << "so that a scan passes: " << size << text;
      }
    }
  }
}

TEST(SpeltText, AWebSocketsMessagesSpellTheStandInThatTheLastOneHasWhole) {
  const auto& [text, credential] = kTexts[0];
  Entry entry = entry_for("GET", "http://a.test/");
  std::vector<std::string> events = events_for(kApis[2], text, 4);
  events.push_back(Json{{"text", text}}.dump());
  for (const std::string& event : events) {
    entry.messages.emplace_back().data = event;
  }
  redact(entry);
  std::ranges::transform(entry.messages, events.begin(), &RecordedMessage::data);
  const std::string whole = Json::parse(events.back()).at("text");
  events.pop_back();
  EXPECT_THAT(whole, Not(HasSubstr(credential)));
  EXPECT_EQ(first_text_in(kApis[2], events), whole);
}

TEST(SpeltText, AListOfEventsIsReadLikeAStream) {
  const Api& api = kApis[4];
  Json list = Json::array();
  for (const std::string& event : events_for(api, kTexts[0].first, 6)) {
    list.push_back(Json::parse(event));
  }
  Entry entry = streaming({.before = "\n"}, {list.dump(2)});
  redact(entry);
  std::vector<std::string> events;
  for (const Json& event : Json::parse(entry.body.view())) {
    events.push_back(event.dump());
  }
  EXPECT_EQ(first_text_in(api, events), hidden_whole(kTexts[0].first));
}

TEST(SpeltText, WholeEventsAndTheItemsOfOneDocumentDoNotRunTogether) {
  for (const std::string body : {"data: {\"text\":\"token=\",\"state\":\"done\"}\n\ndata: "
                                 "{\"text\":\"Hq8sLw2Zx7Vb\",\"state\":\"done\"}",
                                 R"({"choices":[{"text":"token="},{"text":"Hq8sLw2Zx7Vb"}]})"}) {
    Entry entry = streaming({.before = ""}, {body});
    EXPECT_THAT(redact(entry), testing::IsEmpty()) << body;
  }
}

}  // namespace
}  // namespace exec_server::recording
