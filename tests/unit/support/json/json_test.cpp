#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <random>
#include <set>

#include "support/json/reader.h"
#include "support/json/writer.h"

namespace exec_server {
namespace {

using nlohmann::json;

json to_tree(const JsonValue& value) {
  if (value.is(JsonType::string)) return value.text;
  if (!value.is(JsonType::array) && !value.is(JsonType::object)) {
    return json::parse(value.text, nullptr, false);
  }
  json tree = value.is(JsonType::array) ? json::array() : json::object();
  for (const JsonValue& child : value) {
    if (tree.is_array()) {
      tree.push_back(to_tree(child));
    } else {
      tree[std::string(child.key)] = to_tree(child);
    }
  }
  EXPECT_EQ(tree.size(), value.size);
  EXPECT_EQ(json::parse(value.source), tree);
  EXPECT_EQ(value.source.back(), tree.is_array() ? ']' : '}');
  return tree;
}

// Both readers give the document in nlohmann's spelling, or "refused".
std::string read_with_ours(JsonReader& reader, std::string_view text) {
  Buffer buffer(text);
  const auto root = reader.parse(buffer);
  EXPECT_EQ(buffer.view(), text);
  return root ? to_tree(**root).dump() : "refused";
}

std::string read_with_nlohmann(const std::string& text) {
  // nlohmann takes a NUL for the end of the text, and lets a key repeat.
  bool is_refused = text.find('\0') != std::string::npos;
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int /*depth*/, json::parse_event_t event, json& value) {
    if (event == json::parse_event_t::object_start) keys.emplace_back();
    if (event == json::parse_event_t::object_end) keys.pop_back();
    if (event == json::parse_event_t::key && !keys.back().insert(value).second) is_refused = true;
    return true;
  };
  const json tree = json::parse(text, watch, false);
  return is_refused || tree.is_discarded() ? "refused" : tree.dump();
}

class JsonGenerator {
 public:
  std::string document(int depth = 0) {
    const std::string space = pick({"", "", " ", "\r\n\t"});
    switch (below(depth < 3 ? 6 : 3)) {
      case 0:
        return pick({"null", "true", "false"}) + space;
      case 1:
        return pick({"", "-"}) + pick({"0", "7", "120", "18446744073709551616"}) +
               pick({"", "", ".5", ".000"}) + pick({"", "", "e3", "E-2", "e+01"}) + space;
      case 2:
        return space + '"' + text() + '"' + space;
      case 3:
        return '[' + space + children(depth, false) + ']';
      default:
        return space + '{' + children(depth, true) + '}' + space;
    }
  }

  std::string mutate(std::string text) {
    const std::size_t at = below(text.size() + 1);
    const std::string piece =
        below(4) == 0
            ? std::string(1, static_cast<char>(random_()))
            : pick({"",  "",  "\"", "\\", ",", ":",   "{",       "}",    "[",    "]",     "0",
                    "-", ".", "e",  " ",  "x", "\\u", "\\ud800", "null", "\"\"", "1e999", "\n"});
    return text.replace(at, below(8) == 0 ? std::string::npos : below(3), piece);
  }

  std::string text() {
    std::string result;
    for (std::size_t count = below(4); count > 0; --count) {
      result += pick({"a", "plain text ", "é", "😀", "\\n", "\\\"", "\\\\", "\\/", "\\u0000",
                      "\\u00e9", "\\ud83d\\ude00", "{[,:]}", std::string(70, 'x')});
    }
    return result;
  }

 private:
  std::string children(int depth, bool has_keys) {
    std::string result;
    for (std::size_t count = below(4); count > 0; --count) {
      if (has_keys) result += '"' + text() + std::to_string(count) + pick({"\":", "\" : "});
      result += document(depth + 1) + (count > 1 ? "," : "");
    }
    return result;
  }

  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::string pick(std::initializer_list<std::string_view> choices) {
    return std::string(choices.begin()[below(choices.size())]);
  }

  std::mt19937 random_{8259};
};

std::string problem_with(const std::string& text) {
  Buffer buffer(text);
  JsonReader reader;
  const auto root = reader.parse(buffer);
  return root ? "" : root.error().message;
}

TEST(JsonReader, AgreesWithNlohmannOnValidDocuments) {
  JsonGenerator generator;
  JsonReader reader;
  for (int round = 0; round < 1000; ++round) {
    const std::string text = generator.document();
    ASSERT_EQ(read_with_ours(reader, text), json::parse(text).dump()) << text;
    if (round % 100 == 0) reader.shrink();
  }
}

TEST(JsonReader, AgreesWithNlohmannOnDamagedDocuments) {
  JsonGenerator generator;
  JsonReader reader;
  for (int round = 0; round < 5000; ++round) {
    const std::string text = generator.mutate(generator.document());
    EXPECT_EQ(read_with_ours(reader, text), read_with_nlohmann(text)) << text;
  }
}

TEST(JsonReader, RefusesWhatOnlyLooksLikeJson) {
  for (const char* text : {"",
                           " ",
                           "1,2",
                           "1]",
                           "1],[2",
                           "[1]]",
                           "{}{}",
                           "[] x",
                           "[1,]",
                           "[01]",
                           "[1.]",
                           "[+1]",
                           "[-]",
                           "[nul]",
                           "[truex]",
                           "[\"a\"x]",
                           "[\"a\" \"b\"]",
                           "[\"a\":1]",
                           "{\"a\"}",
                           "{\"a\":}",
                           "{\"a\":1,}",
                           "{1:1}",
                           "[1}",
                           "[\"\\udc00\"]",
                           "[\"\\ud800\\u0041\"]",
                           "[\"\\u12g4\"]",
                           "[\"\xff\"]"}) {
    EXPECT_NE(problem_with(text), "") << text;
  }
}

TEST(JsonReader, RefusesARepeatedKeyHoweverItIsSpelt) {
  EXPECT_EQ(problem_with(R"({"p":{"a":1,"bb":2,"\u0061":3}})"), "the key `a` is repeated");
  EXPECT_EQ(problem_with(R"({"a":{"a":1},"b":{"a":2}})"), "");
}

TEST(JsonReader, LimitsDepth) {
  const auto nested = [](std::size_t n) { return std::string(n, '[') + std::string(n, ']'); };
  EXPECT_EQ(problem_with(nested(128)), "");
  for (const std::size_t depth : {129U, 100'000U}) {
    EXPECT_EQ(problem_with(nested(depth)), "it is nested deeper than the limit of 128 levels");
  }
}

TEST(JsonReader, LimitsTheNumberOfValues) {
  std::string items = "0";
  for (std::size_t count = 2; count < JsonRules().max_values; ++count) {
    items += ",0";
  }
  EXPECT_EQ(problem_with("[" + items + "]"), "");
  EXPECT_EQ(problem_with("[" + items + ",0]"),
            "it holds more than the limit of 262144 JSON values");
}

TEST(JsonReader, FindsDirectMembersAndKeepsTheSpellingOfNumbers) {
  Buffer text(R"({"inner":{"n":1},"n":1.50 ,"most":18446744073709551615,"yes":true,"s":"true"})");
  JsonReader reader;
  const JsonValue& root = **reader.parse(text);
  EXPECT_EQ(root.find("n")->text, "1.50");
  EXPECT_EQ(root.find("n")->as_unsigned(), std::nullopt);
  EXPECT_EQ(root.find("most")->as_unsigned(), UINT64_MAX);
  EXPECT_TRUE(root.find("yes")->is_true());
  EXPECT_FALSE(root.find("s")->is_true());
  EXPECT_EQ(root.find("absent"), nullptr);
}

TEST(JsonReader, LeavesALevelUnreadAndCanBeLenient) {
  JsonReader outline({.allows_repeated_keys = true, .unread_level = 2});
  const JsonValue& root = **outline.parse_copy(R"({"a": {"b": ["}"] } , "a": [ ] , "c": [[1]]})");
  EXPECT_EQ(root.find("a")->source, R"({"b": ["}"] })");
  EXPECT_EQ(root.find("c")->source, "[[1]]");
  EXPECT_EQ(root.descendants, 3);
  EXPECT_TRUE(
      JsonReader({.max_depth = 1024}).parse_copy(std::string(1024, '[') + std::string(1024, ']')));
}

TEST(JsonWriter, WritesCompactlyOrIndented) {
  const auto write = [](std::size_t indent) {
    Buffer out;
    JsonWriter writer(out, indent);
    writer.object().key("").array().end().key("a").array().number(1);
    writer.line().key("b").boolean(true).key("c").text("d").end().end().end();
    return std::string(out.view());
  };
  EXPECT_EQ(write(0), R"({"":[],"a":[1,{"b":true,"c":"d"}]})");
  EXPECT_EQ(write(1), R"(
  {
    "": [],
    "a": [
      1,
      {"b": true, "c": "d"}
    ]
  })");
}

std::string written_and_read(std::string_view text) {
  Buffer out;
  append_json_string(out, text);
  return json::parse(out.view());
}

TEST(JsonWriter, NlohmannReadsBackAnyUtf8) {
  JsonGenerator generator;
  for (int round = 0; round < 1024; ++round) {
    std::string text = generator.text();
    text += static_cast<char>(round % 128) + generator.text();
    ASSERT_EQ(written_and_read(text), text);
  }
}

TEST(JsonWriter, ReadsOtherTextAsLatin1) {
  EXPECT_EQ(written_and_read("caf\xe9\n\xff"), "café\nÿ");
  EXPECT_EQ(written_and_read("\xc3\xa9\xa9"), "Ã©©");
}

TEST(JsonWriter, WritesNumbersOfEveryLength) {
  for (unsigned shift = 0; shift < 64; ++shift) {
    Buffer out("n=");
    JsonWriter(out).number(UINT64_MAX >> shift);
    EXPECT_EQ(out.view(), "n=" + std::to_string(UINT64_MAX >> shift));
  }
}

}  // namespace
}  // namespace exec_server
