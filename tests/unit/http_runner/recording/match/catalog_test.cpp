#include "http_runner/recording/match/catalog.h"

#include "http_runner/recording/record/redaction.h"
#include "tests/unit/http_runner/recording/samples.h"

namespace exec_server::recording {
namespace {

Catalog catalog_of(const std::string& entries, const MatchRules& rules = {}, bool repeats = false) {
  return {only(archive_of(entries)), rules, repeats};
}

bool matches(const Entry& recorded, const Entry& requested, const MatchRules& rules = {}) {
  Catalog catalog = catalog_of(text_of(recorded), rules);
  return take(catalog, requested.request) != nullptr;
}

Entry getting(const std::string& target, Headers headers = {}) {
  return entry_for("GET", "http://a.test" + target, {}, std::move(headers));
}

Entry posting(const std::string& body, const std::string& type = "application/json") {
  return entry_for("POST", "http://a.test/", body, {{"content-type", type}});
}

std::size_t number_of(const Answer* answer) {
  return answer != nullptr ? answer->entry->number : 0;
}

using Pairs = std::vector<std::pair<std::string, std::string>>;

TEST(HarMatch, ComparesUrlsByMeaning) {
  for (const auto& [a, b] : Pairs{{"/?a=1&b=2", "/?b=2&a=1"},
                                  {"/?q=a+b", "/?q=a%20b"},
                                  {"/%7euser?", "/~user"},
                                  {"/a|b%zz%?[c]={%4", "/a|b%zz%?[c]={%4"}}) {
    EXPECT_TRUE(matches(getting(a), getting(b))) << a;
  }
  for (const auto& [a, b] : Pairs{{"/?a=1", "/?a=1&a=1"},
                                  {"/?q=a+b", "/?q=a%2Bb"},
                                  {"/?a=1%26b=2", "/?a=1&b=2"},
                                  {"/?a%00=b", "/?a=%00b"},
                                  {"/a%2Fb", "/a/b"},
                                  {"/a", "/a/"},
                                  {"/", ":81/"}}) {
    EXPECT_FALSE(matches(getting(a), getting(b))) << a;
  }
}

TEST(HarMatch, ComparesJsonByValue) {
  for (const auto& [a, b] :
       Pairs{{R"({"a":1,"b":[true,null]})", R"( { "b": [true, null], "a": 1 })"},
             {R"(["é/"])", R"(["\u00e9\/"])"},
             {"[1, 100, 0.5, 0, 1e30, 0.012]", "[1.0, 1E+2, 5e-1, -0.0, 10e29, 1.20e-2]"},
             {R"({"jsonrpc":"2.0","params":{"a":1,"_meta":{"id":1}}})",
              R"({"jsonrpc":"2.0","params":{"a":1,"_meta":{"id":2}}})"},
             {R"([{"jsonrpc":"2.0","params":{"_meta":1}}])", R"([{"jsonrpc":"2.0"}])"},
             {"{broken", "{broken"}}) {
    EXPECT_TRUE(matches(posting(a), posting(b))) << a;
  }
  for (const auto& [a, b] : Pairs{{"[1,2]", "[2,1]"},
                                  {"[1]", R"(["1"])"},
                                  {"[1]", "[-1]"},
                                  {"[9007199254740992]", "[9007199254740993]"},
                                  {R"({"a":null})", "{}"},
                                  {R"({"params":{"_meta":1}})", R"({"params":{"_meta":2}})"},
                                  {"", "{}"}}) {
    EXPECT_FALSE(matches(posting(a), posting(b))) << a;
  }
}

TEST(HarMatch, ComparesMultipartWhateverItsBoundary) {
  const auto form = [](const std::string& boundary, const std::string& value) {
    return posting("--" + boundary + "\r\n\r\n" + value + "\r\n--" + boundary + "--\r\n",
                   "multipart/form-data; Boundary=\"" + boundary + "\"");
  };
  EXPECT_TRUE(matches(form("one", "x"), form("another", "x"), {.headers = {"content-type"}}));
  EXPECT_FALSE(matches(form("one", "x"), form("one", "y")));
}

TEST(HarMatch, ReadsAFormThatWasSavedAsParams) {
  Catalog catalog = catalog_of(R"({"response": {"status": 200}, "request": {
      "method": "POST", "url": "http://a.test/", "postData": {
          "mimeType": "application/x-www-form-urlencoded",
          "params": [{"name": "a", "value": "1&2"}, {"name": "b", "value": "c d"}]}}})");
  EXPECT_FALSE(take(catalog, posting("a=1", "application/x-www-form-urlencoded").request));
  EXPECT_TRUE(take(catalog, posting("b=c+d&a=1%262", "application/x-www-form-urlencoded").request));
}

TEST(HarMatch, LeavesOutWhatItIsToldTo) {
  EXPECT_TRUE(matches(posting("1"), posting("2"), {.body = false}));
  EXPECT_TRUE(matches(getting(":1/"), getting(":2/"), {.port = false}));
  EXPECT_TRUE(matches(getting("/?t=1&a=1"), getting("/?a=1"), {.ignored_query = {"t"}}));
  const MatchRules rules{.ignored_pointers = {"/a~1b/1/t"}};
  const Entry recorded = posting(R"({"a/b":[{"t":1},{"t":1}]})");
  EXPECT_TRUE(matches(recorded, posting(R"({"a/b":[{"t":1},{}]})"), rules));
  EXPECT_FALSE(matches(recorded, posting(R"({"a/b":[{"t":2},{"t":1}]})"), rules));
}

TEST(HarMatch, ComparesOnlyTheHeadersItIsToldTo) {
  const Entry recorded = getting("/", {{"x-user", "Zo\xEB"}, {"x-other", "1"}});
  const MatchRules rules{.headers = {"x-user"}};
  EXPECT_TRUE(matches(recorded, getting("/", {{"x-user", "Zo\xEB"}}), rules));
  EXPECT_FALSE(matches(recorded, getting("/", {{"x-user", "Al"}}), rules));
  EXPECT_FALSE(matches(recorded, getting("/"), rules));
}

TEST(HarMatch, TakesAnyValueWhereOneWasRedacted) {
  const auto call = [](const std::string& secret, const std::string& page) {
    return entry_for("POST", "http://a.test/bot" + secret + "/send?key=" + secret + "&page=" + page,
                     R"({"auth":["is )" + secret + R"("],"page":)" + page + "}",
                     {{"authorization", secret}});
  };
  Entry recorded = call("s3cret", "1");
  Redactor(RedactionRules()).redact(recorded, std::vector<std::string>{"s3cret"});
  const MatchRules rules{.headers = {"authorization"}};
  EXPECT_TRUE(matches(recorded, call("dummy", "1"), rules));
  EXPECT_FALSE(matches(recorded, call("dummy", "2"), rules));
  Entry anonymous = call("dummy", "1");
  anonymous.request.headers.clear();
  EXPECT_FALSE(matches(recorded, anonymous, rules));
  anonymous.request.secret_headers = {{"authorization", "Bearer ", "TOKEN"}};
  EXPECT_TRUE(matches(recorded, anonymous, rules));
}

TEST(HarMatch, ComparesTheTextAroundARedactedValue) {
  const Entry prompt = posting(R"({"b":"__REDACTED__","a":"use __REDACTED__ now"})");
  EXPECT_TRUE(matches(prompt, posting(R"({"a":"use this now","b":7})")));
  EXPECT_FALSE(matches(prompt, posting(R"({"a":"something else","b":7})")));
  EXPECT_TRUE(matches(posting("a __REDACTED__ z"), posting("a key z")));
  EXPECT_FALSE(matches(posting("a __REDACTED__ z"), posting("a key y")));
  EXPECT_THAT(explain_miss(catalog_of(text_of(prompt)), posting(R"({"a":"","b":7})").request),
              HasSubstr("the text around a redacted value differs"));
}

TEST(HarMatch, PrefersAValueToARedactedOne) {
  Catalog catalog =
      catalog_of(text_of(getting("/keys/__REDACTED__")) + "," + text_of(getting("/keys/list")));
  EXPECT_EQ(number_of(take(catalog, getting("/keys/list").request)), 2);
  EXPECT_EQ(number_of(take(catalog, getting("/keys/dummy").request)), 1);
}

TEST(HarMatch, TakesAnySegmentsForAValueThatHeldASlash) {
  Entry recorded = getting("/keys/abcd/efgh/use", {{"x-api-key", "abcd/efgh"}});
  Redactor({.names = {"x-api-key"}}).redact(recorded, {});
  EXPECT_TRUE(matches(recorded, getting("/keys/abcd/efgh/use")));
  EXPECT_TRUE(matches(recorded, getting("/keys/dummy/use")));
  EXPECT_FALSE(matches(recorded, getting("/keys/dummy/delete")));
}

TEST(HarMatch, TakesAnyRangeForARedactedOne) {
  Entry recorded = getting("/", {{"range", "__REDACTED__"}});
  recorded.head.status = 206;
  EXPECT_TRUE(matches(recorded, getting("/", {{"range", "bytes=0-1"}})));
}

TEST(HarMatch, TakesAStarForAStarUnlessTheStubSaysOtherwise) {
  Catalog catalog = catalog_of(R"(
      {"request": {"method": "GET", "url": "https://a.test/*"}, "response": {"status": 200}},
      {"request": {"method": "GET", "url": "https://*.b.test/[x]?q=*"}, "response": {"status": 201},
       "_glob": true})");
  const auto number_for = [&](const std::string& url) {
    return number_of(take(catalog, entry_for("GET", url).request));
  };
  EXPECT_EQ(number_for("https://a.test/x"), 0);
  EXPECT_EQ(number_for("https://www.b.test/x?q=1"), 0);
  EXPECT_EQ(number_for("https://www.b.test/[x]?q=1"), 2);
  EXPECT_EQ(number_for("https://a.test/*"), 1);
}

TEST(HarMatch, LeavesOutOfAPatternWhatItIsToldTo) {
  Catalog catalog = catalog_of(
      R"({"_glob": true, "request": {"method": "GET", "url": "http://a.test:1/*/x?t=1&a=2"}, "response": {"status": 200}})",
      {.port = false, .ignored_query = {"t"}});
  EXPECT_FALSE(take(catalog, getting(":2/v1/x?a=3").request));
  EXPECT_TRUE(take(catalog, getting(":2/v1/x?a=2&t=9").request));
}

TEST(HarMatch, GivesAnswersInOrderAcrossStubsAndRecordings) {
  const std::string stub =
      R"({"request": {"method": "post", "url": "http://a.test"}, "response": {"status": 503}})";
  const std::string entries = stub + "," + text_of(posting("[1]")) + "," + text_of(posting("[1]"));
  for (const bool repeats : {false, true}) {
    Catalog catalog = catalog_of(entries, {}, repeats);
    for (const std::size_t expected : {1U, 2U, 3U, repeats ? 3U : 0U}) {
      EXPECT_EQ(number_of(take(catalog, posting("[1]").request)), expected);
    }
  }
}

TEST(HarMatch, ComparesTheHeadersThatNameAnOperation) {
  for (const std::string name : {"x-amz-target", "soapaction"}) {
    EXPECT_TRUE(matches(getting("/", {{name, "Get"}}), getting("/", {{name, "\"Get\""}})));
    EXPECT_FALSE(matches(getting("/", {{name, "Get"}}), getting("/", {{name, "Delete"}})));
    EXPECT_FALSE(matches(getting("/", {{name, "Get"}}), getting("/")));
    EXPECT_TRUE(matches(getting("/"), getting("/", {{name, "Get"}})));
  }
}

TEST(HarMatch, RanksByHeadersAndMostByThoseThatVaryNames) {
  const auto asking = [](const char* language, const char* others) {
    Entry entry = getting("/", {{"accept-language", language}, {"a", others}, {"b", others}});
    entry.head.headers = {{"vary", "Accept-Language"}};
    return entry;
  };
  Catalog catalog = catalog_of(text_of(asking("de", "1")) + "," + text_of(asking("fr", "2")));
  EXPECT_EQ(number_of(take(catalog, asking("fr", "1").request)), 2);
  EXPECT_EQ(number_of(take(catalog, asking("fr", "1").request)), 1);
}

TEST(HarMatch, KeepsTheOrderOfEqualRequestsWhateverTheirIdsAndDates) {
  const auto polling = [](const std::string& digit) {
    return getting("/", {{"x-request-id", digit},
                         {"x-sent", "2026-01-01T10:00:0" + digit + "Z"},
                         {"authorization", "Bearer " + digit}});
  };
  Catalog catalog = catalog_of(text_of(polling("1")) + "," + text_of(polling("2")));
  EXPECT_EQ(number_of(take(catalog, polling("2").request)), 1);
}

TEST(HarMiss, QuotesBothValuesAroundTheirFirstDifference) {
  const std::string filler(100, '.');
  const auto miss = [](const Entry& recorded, const Entry& requested) {
    return explain_miss(catalog_of(text_of(recorded)), requested.request);
  };
  const auto prompt = [&](const std::string& word) {
    return posting(R"({"text":")" + filler + word + filler + "\"}");
  };
  const auto form = [](const std::string& body) {
    return posting(body, "application/x-www-form-urlencoded");
  };
  for (const std::string& text :
       {miss(prompt("Rome"), prompt("Oslo")), miss(getting("/?a=Rome"), getting("/?a=Oslo")),
        miss(form("a=Rome"), form("a=Oslo"))}) {
    EXPECT_THAT(text, testing::ContainsRegex("Oslo.* instead of .*Rome"));
    EXPECT_THAT(text, Not(HasSubstr(filler)));
  }
  const std::string key = "8sKd0Qw3ErT5yU7iO9pA1sD2fG4hJ6kLzXcV";
  EXPECT_THAT(miss(prompt(" none "), prompt(" ghs_" + key + " ")),
              Not(HasSubstr(key.substr(0, 8))));
}

TEST(HarMiss, ShowsTheNearestEntryAndWhatDiffers) {
  std::string entries = text_of(getting("/users/1?token=hidden&a=1"));
  for (const std::string method : {"initialize", "tools/call", "tools/list"}) {
    entries +=
        "," + text_of(posting(R"({"method":")" + method + R"(","n":1.5,"apiKey":"hidden"})"));
  }
  Catalog catalog = catalog_of(entries);
  const auto miss = [&](const Entry& entry) { return explain_miss(catalog, entry.request); };
  EXPECT_EQ(miss(getting("/users/1?token=other&b=1")),
            "the nearest is entry 1 of a.har (GET http://a.test/users/1), but the query parameter "
            "`a` is missing; the query parameter `b` was not recorded; the query parameter `token` "
            "differs");
  EXPECT_EQ(miss(posting(R"({"method":"tools/call","n":2,"apiKey":"other"})")),
            "the nearest is entry 3 of a.har (POST http://a.test/), but the body at /apiKey "
            "differs; the body at /n is 2 instead of 1.5");
  EXPECT_THAT(miss(getting("/users/2?token=hidden&a=1")), HasSubstr("/users/1), but the path"));
  EXPECT_THAT(miss(getting(":81/users/1?token=hidden&a=1")), HasSubstr("host or port differs"));
}

TEST(HarMiss, FindsTheNearestAmongMany) {
  std::string entries = text_of(getting("/"));
  for (int i = 0; i < 600; ++i) {
    entries += "," + text_of(getting("/items?id=" + std::to_string(i)));
  }
  EXPECT_THAT(explain_miss(catalog_of(entries), getting("/items?id=500&x=1").request),
              HasSubstr("entry 502 of"));
}

}  // namespace
}  // namespace exec_server::recording
