#include "http_runner/recording/record/redaction.h"

#include <random>

#include "support/json/writer.h"
#include "tests/common/bytes.h"
#include "tests/unit/http_runner/recording/samples.h"

namespace exec_server::recording {
namespace {

void redact_key_and_secret(Entry& entry) {
  Redactor({"Key"}).redact(entry, std::vector<std::string>{"s3/cr+et"});
}

TEST(HarRedaction, HidesCredentialsInResponseHeaders) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"set-cookie", "sid=abc; Path=/", "sid=__REDACTED__; Path=/"},
      {"set-cookie", "abc; Path=/", "__REDACTED__"},
      {"x-goog-api-key", "abc", "__REDACTED__"},
      {"key", "abc", "__REDACTED__"},
      {"x-echo", "is s3/cr+et", "is __REDACTED__"},
      {"location", "https://u:p@b.test/a@b?KEY=1&&c#key=2",
       "https://b.test/a@b?KEY=__REDACTED__&&c#key=__REDACTED__"},
      {"location", "/a//b@c?next=//d@e", "/a//b@c?next=//d@e"},
      {"location", "/%73%33%2fcr+et/x?q=s3%2Fcr%2Bet", "/__REDACTED__/x?q=__REDACTED__"},
      {"idempotency-key", "abc", "abc"},
      {"mcp-session-id", "abc", "abc"},
  };
  for (const auto& [name, value, expected] : cases) {
    Entry entry = entry_for("GET", "http://a.test/");
    entry.head.headers = {{name, value}};
    redact_key_and_secret(entry);
    EXPECT_EQ(entry.head.headers[0].value, expected);
  }
}

TEST(HarRedaction, HidesAFormField) {
  Entry entry = entry_for("POST", "http://a.test/", "a=1&key=2",
                          {{"content-type", "application/x-www-form-urlencoded"}});
  redact_key_and_secret(entry);
  EXPECT_EQ(entry.request.body.bytes(), "a=1&key=__REDACTED__");
}

TEST(HarRedaction, BlanksAnEchoAtEqualLength) {
  Entry entry =
      entry_for("GET", "http://a.test/?key=1", {}, {{"authorization", "Bearer 12345678"}});
  entry.body.append("1 12345678 s3/cr+et");
  redact_key_and_secret(entry);
  EXPECT_EQ(entry.body.view(), "1 ******** ********");
}

TEST(HarRedaction, DecodesARawBodyOnlyIfItHidesASecret) {
  for (const std::string text : {"is s3/cr+et", "is harmless"}) {
    Entry entry = entry_for("GET", "http://a.test/");
    entry.head.headers = {{"content-encoding", "gzip"}};
    entry.body.append(test::gzipped(text));
    entry.pieces = {{entry.body.size()}};
    entry.is_raw = true;
    redact_key_and_secret(entry);
    const bool is_harmless = text == "is harmless";
    EXPECT_EQ(entry.is_raw, is_harmless);
    EXPECT_EQ(entry.head.headers.empty(), !is_harmless);
    EXPECT_EQ(entry.body.view(), is_harmless ? test::gzipped(text) : "is ********");
  }
}

TEST(HarRedaction, HidesTheUsualParametersUnasked) {
  for (const std::string name : {"access_token", "refresh_token", "client_secret", "api_key",
                                 "ApiKey", "password", "X-Amz-Signature"}) {
    Entry entry = entry_for("POST", "http://a.test/?a=1&" + name + "=2", name + "=3",
                            {{"content-type", "application/x-www-form-urlencoded"}});
    Redactor({}).redact(entry, {});
    EXPECT_EQ(entry.request.url.query, "a=1&" + name + "=__REDACTED__");
    EXPECT_EQ(entry.request.body.bytes(), name + "=__REDACTED__");
  }
}

TEST(HarRedaction, HidesTheStringsOfNamedJsonMembers) {
  Entry entry = entry_for("POST", "http://a.test/",
                          R"({"a": "key", "b": [{"KEY" : "x\"y"}, {"key": 1}], "key":""})");
  entry.body.append(R"(data: {"key": "abc", "keys": "d"} {"key": "cu)");
  redact_key_and_secret(entry);
  EXPECT_EQ(entry.request.body.bytes(),
            R"({"a": "key", "b": [{"KEY" : "__REDACTED__"}, {"key": 1}], "key":"__REDACTED__"})");
  EXPECT_EQ(entry.body.view(), R"(data: {"key": "***", "keys": "d"} {"key": "**)");
}

TEST(HarRedaction, HidesWholeValuesOnlyAndLeavesJsonValid) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"12345678", R"({"id":912345678,"a":0.12345678,"b":-12345678,"c":"12345678-1"})", ""},
      {"12345678", R"({"n":12345678,"s":"is\n12345678."})",
       R"({"n":10000000,"s":"is\n********."})"},
      {"password", R"({"password_expired":true,"type":"password"})", ""},
      {"username", R"({"username":"username"})", R"({"username":"********"})"},
      {"nonsense", R"(["\nonsense"])", R"(["*********"])"},
      {"abcdefg\\", R"(["abcdefg\\"])", R"(["*********"])"},
      {"0123456789abcdef", "/bot0123456789abcdef/", "/bot****************/"},
      {"two words", R"(two+words two%20words tw\u006f words dHdvIHdvcmRz)",
       "********* *********** ************** ************"},
      {"unrelated", R"({"password":"a\\","b":"c"})", R"({"password":"***","b":"c"})"},
      {"unrelated", "a&&password==candidate;password=document.value", ""},
  };
  for (const auto& [credential, body, expected] : cases) {
    Entry entry = entry_for("GET", "http://a.test/", {}, {{"x-api-key", credential}});
    entry.body.append(body);
    Redactor({}).redact(entry, {});
    EXPECT_EQ(entry.body.view(), expected.empty() ? body : expected);
  }
}

TEST(HarRedaction, HidesWhatIsNamedInsideAnyText) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"u":"/?password=Pa$$w0rd!:@x&a=1"})", R"({"u":"/?password=************&a=1"})"},
      {R"(<a href='/?api_key=ab:cd'>)", R"(<a href='/?api_key=*****'>)"},
      {"key=ab12", "key=****"},
      {R"({"accessToken":"a","Authorization":"b","X-Api-Key":"c"})",
       R"({"accessToken":"*","Authorization":"*","X-Api-Key":"*"})"},
  };
  for (const auto& [body, expected] : cases) {
    Entry entry = entry_for("GET", "http://a.test/");
    entry.body.append(body);
    redact_key_and_secret(entry);
    EXPECT_EQ(entry.body.view(), expected);
  }
}

TEST(HarRedaction, KnowsTheTokensInCookiesAndBasicButNotTheSettings) {
  Entry entry = entry_for(
      "GET", "http://a.test/", {},
      {{"cookie",
        R"(a="0123456789abcdef"; b=s%3A0123456789zyxwv; tz=America/Los_Angeles; user=alice@example.com)"},
       {"authorization", "Basic a2V5LW9mLXVzZXI6WA=="}});
  entry.body.append(
      "0123456789abcdef s:0123456789zyxwv key-of-user America/Los_Angeles alice@example.com");
  redact_key_and_secret(entry);
  EXPECT_EQ(entry.body.view(),
            "**************** ***************** *********** America/Los_Angeles alice@example.com");
}

TEST(HarRedaction, MakesAStringOfANumberInARequest) {
  Entry entry =
      entry_for("POST", "http://a.test/", R"({"password":123456,"text":"{\"password\":123456}"})");
  Redactor({}).redact(entry, {});
  EXPECT_EQ(entry.request.body.bytes(),
            R"({"password":"__REDACTED__","text":"{\"password\":__REDACTED__}"})");
}

TEST(HarRedaction, LeavesAnyJsonValid) {
  std::mt19937 random(3);
  const std::vector<std::string> atoms = {"n",  "t",   "12345678",   "\\",   "\"",
                                          "\n", "%22", "%5C",        "é",    "password",
                                          ":",  ",",   "?password=", "u0041"};
  const auto some_text = [&] {
    std::string text;
    for (auto count = random() % 7; count > 0; --count) {
      text += atoms[random() % atoms.size()];
    }
    return text;
  };
  for (int round = 0; round < 1000; ++round) {
    const std::string credential = some_text();
    Buffer json;
    JsonWriter writer(json);
    writer.object()
        .key("a")
        .text(some_text() + credential + some_text())
        .key("password")
        .text(some_text());
    writer.key("b").number(12345678).key("c").text(some_text()).end();
    Entry entry = entry_for("POST", "http://a.test/", json.view(), {{"x-api-key", credential}});
    entry.body.append(json.view());
    Redactor({}).redact(entry, {});
    ASSERT_TRUE(JsonReader().parse_copy(entry.body.view())) << json.view() << '\n'
                                                            << entry.body.view();
    ASSERT_TRUE(JsonReader().parse_copy(entry.request.body.bytes())) << json.view() << '\n'
                                                                     << entry.request.body.bytes();
  }
}

TEST(HarRedaction, LeavesOutABodyThatCannotBeSearchedForTheRequestsCredential) {
  for (const std::string coding : {"br", "gzip", "gzip, gzip"}) {
    for (const std::string header : {"authorization", "x-harmless"}) {
      Entry entry = entry_for("GET", "http://a.test/", {}, {{header, "Bearer 12345678"}});
      entry.head.headers = {{"content-encoding", coding}};
      entry.body.append("opaque");
      entry.pieces = {{entry.body.size()}};
      redact_key_and_secret(entry);
      EXPECT_EQ(entry.body.view(), header == "authorization" ? "" : "opaque") << coding;
      EXPECT_EQ(entry.not_recorded.empty(), header != "authorization");
    }
  }
}

}  // namespace
}  // namespace exec_server::recording
