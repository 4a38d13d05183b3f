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
    {R"({"model":"m","index":#,"message":{"content":@},"done":false})", "/message/content", "",
     "\n"},
    {R"({"index":#,"serverContent":{"modelTurn":{"parts":[{"text":@}]}}})",
     "/serverContent/modelTurn/parts/0/text"},
    {R"({"index":#,"delta":@})", "/delta", "event: delta\rdata: ", "\r\r"},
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

std::string redacted(const std::string& body) {
  Entry entry = streaming({.before = "", .after = ""}, {body});
  redact(entry);
  return std::string(entry.body.view());
}

TEST(SpeltText, AListOfEventsIsReadLikeAStreamEvenIfItIsCutOff) {
  const Api& api = kApis[4];
  Json list = Json::array();
  for (const std::string& event : events_for(api, kTexts[0].first, 6)) {
    list.push_back(Json::parse(event));
  }
  const std::string whole = "\n" + list.dump(2), cut = whole.substr(0, whole.size() - 1);
  for (const std::string& body : {redacted(whole), redacted(cut) + "]"}) {
    std::vector<std::string> events;
    for (const Json& event : Json::parse(body)) {
      events.push_back(event.dump());
    }
    EXPECT_EQ(first_text_in(api, events), hidden_whole(kTexts[0].first));
  }
}

TEST(SpeltText, WholeValuesDoNotRunTogether) {
  for (
      const std::string form : {
          "data: {\"text\":<,\"state\":\"done\"}\n\ndata: {\"text\":>,\"state\":\"done\"}",
          R"({"choices":[{"text":<},{"text":>}]})",
          R"([{"title":<,"done":false},{"title":>,"done":true}])",
          R"([{"candidates":[{"args":{"cmd":<}}]},{"candidates":[{"args":{"cmd":>}}]}])",
          R"({"model":"m","done":false,"arguments":{"a":<}} {"model":"m","done":true,"arguments":{"a":>}})",
          R"({"candidates":[{"parts":[{"thought":true,"text":<},{"text":>}]}]})",
          R"({"delta":<} {"type":"message_stop"} {"delta":>})",
          R"({"serverContent":{"text":<,"turnComplete":true}} {"serverContent":{"text":>}})",
      }) {
    const std::string body =
        replace_all(replace_all(form, "<", R"("token=")"), ">", R"("Hq8sLw2Zx7Vb")");
    EXPECT_EQ(redacted(body), body);
  }
}

TEST(SpeltText, GeminisAnswerGoesOnInWhicheverPartFollowsItsThought) {
  EXPECT_THAT(
      redacted(R"([{"candidates":[{"parts":[{"thought":true,"text":"a"},{"text":"token=Hq8s"}]}]},
                           {"candidates":[{"parts":[{"text":"Lw2Zx7Vb"}]}]}])"),
      Not(testing::AnyOf(HasSubstr("Hq8s"), HasSubstr("Lw2Z"))));
}

TEST(SpeltText, LogProbabilitiesThatSpellACredentialAreEmptied) {
  const auto item = [](const std::string& token) {
    const Json chosen{{"token", token}, {"bytes", std::vector<int>(token.begin(), token.end())}};
    Json with_rivals = chosen;
    with_rivals["top_logprobs"] = {chosen, {{"token", " or"}}};
    return with_rivals;
  };
  const auto event = [&](const std::string& token) {
    return "data: " + Json{{"logprobs", Json::array({item(token)})}}.dump() + "\n\n";
  };
  const std::string emptied = "data: {\"logprobs\":[]}\n\n";
  EXPECT_EQ(redacted(event("token=") + event("Hq8sLw") + event("2Zx7Vb") + event(" it is")),
            event("token=") + emptied + emptied + event(" it is"));

  for (const Json& logprobs : {Json{{"content", {item("token=Hq"), item("8sLw2"), item("Zx7Vb")}}},
                               Json{{"tokens", {"token=Hq", "8sLw2", "Zx7Vb"}}}}) {
    const Json harmless{{"logprobs", {{"content", {item("a"), item("b")}}}}};
    const Json answer{{"choices", {{{"logprobs", logprobs}}, harmless}}};
    EXPECT_EQ(Json::parse(redacted(answer.dump(2))),
              (Json{{"choices", {{{"logprobs", nullptr}}, harmless}}}));
  }
}

}  // namespace
}  // namespace exec_server::recording
