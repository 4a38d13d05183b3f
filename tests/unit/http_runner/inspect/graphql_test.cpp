#include <gmock/gmock.h>

#include "http_runner/inspect/graphql/document.h"
#include "http_runner/inspect/graphql/graphql_inspector.h"
#include "protocol/digest.h"

namespace exec_server::graphql {
namespace {

TEST(GraphqlDocuments, HaveTheTypeOfAnyOperationThatIsNoQuery) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{ mutation }", "query"},
      {"# mutation {\r\nquery mutation($a: I = {b: [\"} mutation {\\\"\"]}) @c(d: -1.5e+3) { ...F "
       "}",
       "query"},
      {"fragment mutation on T { a(b: \"\"\"\n} mutation {\"\"\") } ,{ a }", "query"},
      {"\uFEFFquery A { a } mutation B { b }", "mutation"},
      {"{ a(b: \"\\\\\") } subscription { b(c: \"\") }", "subscription"},
      {"query($a: I = {}) { a }mutation{b}", "mutation"},
      {"{ a } #\r mutation { b }", ""},
      {"{ a } #\u2028 mutation { b }", ""},
      {"{ a(b: \"\"\"\\\"\"\") } mutation { b(c: \"\"\") }", ""},
      {R"({"query": "mutation { a }"})", ""},
      {"{ a ) mutation { b }", ""},
      {"Mutation { a }", ""},
      {"query { a", ""},
      {"fragment F on T { a }", ""}};
  for (const auto& [text, type] : cases) {
    const auto document = read_document(text);
    EXPECT_EQ(document ? document->type : "", type) << text;
  }
}

// The documents' types, or else the doubt.
std::string found_in(const std::string& query, std::string_view body,
                     const char* type = "application/json") {
  const Intent intent = read_request({.method = body.empty() ? "GET" : "POST",
                                      .url = *parse_url("https://h/graphql" + query),
                                      .headers = {{"content-type", type}},
                                      .body = body});
  std::string types;
  for (const Act& act : intent.acts) {
    types.append(std::get<GraphqlDocument>(act).type).append(" ");
  }
  return intent.doubt.value_or(types);
}

TEST(GraphqlRequests, AreReadInTheUrlInTheBodyAndInABatch) {
  EXPECT_EQ(found_in("?%71uery=mutation+{a}", ""), "mutation ");
  EXPECT_EQ(found_in("?query=mutation{a}", R"({"query":"{a}","variables":null})"),
            "mutation query ");
  EXPECT_EQ(found_in("", R"([{"query":"{a}"},{"query":"\u006dutation{a}"}])"), "query mutation ");
  EXPECT_EQ(found_in("", "{a}", "application/graphql"), "query ");
}

TEST(GraphqlRequests, AreDoubtedWhereTheServerCouldRunOtherText) {
  using testing::HasSubstr;
  const auto persisted = [](const char* start, const char* text) {
    return start + std::string(R"("extensions":{"persistedQuery":{"version":1,"sha256Hash":")") +
           to_hex(sha256(text)) + "\"}}}";
  };
  EXPECT_EQ(found_in("", persisted(R"({"query":"{a}",)", "{a}")), "query ");
  EXPECT_THAT(found_in("", persisted(R"({"query":"{a}",)", "mutation{a}")),
              HasSubstr("other than its own"));
  EXPECT_THAT(found_in("", persisted("{", "{a}")), HasSubstr("not seen"));
  EXPECT_THAT(found_in("?documentId=7", R"({"query":"{a}"})"), HasSubstr("not seen"));
  EXPECT_THAT(found_in("", R"({"query":"{a}","Query":"mutation{a}"})"), HasSubstr("not seen"));
  EXPECT_THAT(found_in("?query={a}&query=mutation{a}", ""), HasSubstr("twice"));
  EXPECT_THAT(found_in("", R"({"query":"{a}"})", "application/x-www-form-urlencoded"),
              HasSubstr("Content-Type"));
}

}  // namespace
}  // namespace exec_server::graphql
