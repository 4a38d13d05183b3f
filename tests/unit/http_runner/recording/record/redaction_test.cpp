#include "http_runner/recording/record/redaction.h"

#include <random>

#include "support/json/writer.h"
#include "support/text.h"
#include "tests/common/bytes.h"
#include "tests/unit/http_runner/recording/samples.h"

namespace exec_server::recording {
namespace {

constexpr std::string_view kRandom = "q7Zk2mVx9TfB4nLw8RcY3hJd";

void redact_key_and_secret(Entry& entry) {
  Redactor({.names = {"Key"}}).redact(entry, std::vector<std::string>{"s3/cr+et"});
}

// With a # for each byte of a stand-in.
std::string shown(std::string_view text) {
  std::string result(text);
  std::vector<TextSpan> spans;
  find_stand_ins(text, spans);
  for (const auto [start, end] : spans) {
    result.replace(start, end - start, end - start, '#');
  }
  return result;
}

Entry answered(std::string_view body, const std::string& target = "/", Headers headers = {}) {
  Entry entry = entry_for("GET", "http://a.test" + target, {}, std::move(headers));
  entry.body.append(body);
  entry.pieces = {{body.size()}};
  return entry;
}

std::string redacted_body(std::string_view body, RedactionRules rules = {}) {
  Entry entry = answered(body);
  Redactor(std::move(rules)).redact(entry, {});
  return std::string(entry.body.view());
}

TEST(HarRedaction, HidesCredentialsInResponseHeaders) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"set-cookie", "sid=a8Fk29xLq0PzT7mW; Path=/", "sid=################; Path=/"},
      {"set-cookie", "a8Fk29xLq0PzT7mW; Path=/", "################; Path=/"},
      {"set-cookie", "lang=de", "lang=de"},
      {"x-goog-api-key", "a8Fk29xL", "########"},
      {"key", "abc", "***"},
      {"x-echo", "is s3/cr+et", "is ########"},
      {"location", "https://u:hunter22@b.test/a@b?KEY=1&&c#key=2",
       "https://u:########@b.test/a@b?KEY=7&&c#key=7"},
      {"location", "/a//b@c?next=//d@e", "/a//b@c?next=//d@e"},
      {"location", "/%73%33%2fcr+et/x?q=s3%2Fcr%2Bet", "/########/x?q=########"},
      {"idempotency-key", "a8Fk29xLq0PzT7mW", "a8Fk29xLq0PzT7mW"},
      {"mcp-session-id", "a8Fk29xLq0PzT7mW", "a8Fk29xLq0PzT7mW"},
  };
  for (const auto& [name, value, expected] : cases) {
    Entry entry = entry_for("GET", "http://a.test/");
    entry.head.headers = {{name, value}};
    redact_key_and_secret(entry);
    EXPECT_EQ(shown(entry.head.headers[0].value), expected);
  }
}

TEST(HarRedaction, DecodesARawBodyOnlyIfItHidesASecret) {
  for (const std::string text : {"is s3/cr+et", "is harmless"}) {
    Entry entry = answered(test::gzipped(text));
    entry.head.headers = {{"content-encoding", "gzip"}};
    entry.is_raw = true;
    redact_key_and_secret(entry);
    const bool is_harmless = text == "is harmless";
    EXPECT_EQ(entry.is_raw, is_harmless);
    EXPECT_EQ(entry.head.headers.empty(), !is_harmless);
    EXPECT_EQ(shown(entry.body.view()), is_harmless ? test::gzipped(text) : "is ########");
  }
}

TEST(HarRedaction, HidesAnyValueThatARequestSendsUnderAClearName) {
  for (const std::string name :
       {"access_token", "refresh_token", "client_secret", "api_key", "ApiKey", "password",
        "X-Amz-Signature", "secretAccessKey", "new_password", "user%5Bpassword%5D", "client_token",
        "assertion", "subject_token"}) {
    Entry entry = entry_for("POST", "http://a.test/?a=1&" + name + "=2", name + "=3",
                            {{"content-type", "application/x-www-form-urlencoded"}});
    Redactor(RedactionRules()).redact(entry, {});
    EXPECT_EQ(entry.request.url.query, "a=1&" + name + "=__REDACTED__");
    EXPECT_EQ(entry.request.body.bytes(), name + "=__REDACTED__");
  }
}

TEST(HarRedaction, HidesUnderAVagueNameOnlyWhatLooksRandom) {
  for (const std::string start : {"/?key=", "/?sig=", "/?page_token="}) {
    for (const std::string_view value : {std::string_view("a"), kRandom}) {
      Entry entry = answered("", start + std::string(value));
      Redactor(RedactionRules()).redact(entry, {});
      EXPECT_EQ(entry.request.url.target(), start + (value == "a" ? "a" : "__REDACTED__"));
    }
  }
}

TEST(HarRedaction, FindsANamedValueInEveryKindOfText) {
  for (const std::string_view frame :
       {R"({"a":[{"secretAccessKey":"@"}]})",
        R"({"s":"{\"client_token\": \"@\"}"})",
        R"({"s":"{\"t\":\"{\\\"token\\\":\\\"@\\\"}\"}"})",
        "<a:SessionToken>@</a:SessionToken>",
        "access_token=@&scope=a",
        "<a href='/a?b=1&amp;key=@'>",
        "/a;jsessionid=@?b=1",
        R"([{"name":"DB_PASSWORD","value":"@"}])",
        "data: {\"token\":\"@\"}\n\n",
        R"({"token":"@)",
        "postgres://app:@@db/x",
        "<a><password><![CDATA[@]]></password></a>",
        R"j({"query":"{ login(password: \"@\") }"})j",
        "user:\n  token: @\n",
        "aws_secret_access_key = @\n",
        "new Api({apiKey:'@'})",
        R"({"client_secret":{"value":"@"}})",
        R"({"api_key":{"S":"@"}})",
        R"({"Name":"/prod/db/password","Type":"SecureString","Value":"@"})",
        R"({"type":"password","value":"@"})",
        R"(<input name="authenticity_token" value="@">)",
        R"(<credentials name="bob" password="@"/>)",
        R"({"kty":"EC","d":"@"})",
        "/back?code=@&state=1",
        "see ya29.c.@"}) {
    const auto with = [&](std::string_view value) {
      return std::string(frame).replace(frame.find('@'), 1, value);
    };
    EXPECT_EQ(shown(redacted_body(with(kRandom))), with(std::string(kRandom.size(), '#')));
  }
}

TEST(HarRedaction, KeepsWhatAClientReadsOfAShape) {
  const std::string tail = "8sKd0Qw3ErT5yU7iO9pA1sD2fG4hJ6kLzXcV", hidden(tail.size(), '#');
  for (const std::string start : {"AIza", "ghs_", "github_pat_", "xoxb-", "sk-", "whsec_", "hvs.",
                                  "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhbm4ifQ."}) {
    EXPECT_EQ(shown(redacted_body(fmt::format("see {}{}.", start, tail))),
              fmt::format("see {}{}.", start, hidden));
  }
  const std::string label = " PRIVATE KEY-----";
  for (const std::string end : {"\n", "\\n"}) {
    const std::string key =
        fmt::format("-----BEGIN{0}{1}{2}{1}{2}{1}-----END{0}", label, end, tail);
    const std::string result = redacted_body('"' + key + '"');
    EXPECT_THAT(result, Not(HasSubstr(tail.substr(9, 9))));
    EXPECT_THAT(result, HasSubstr(end + "-----END"));
    EXPECT_EQ(result.size(), key.size() + 2);
  }
}

TEST(HarRedaction, LeavesOrdinaryDataAlone) {
  for (
      const std::string_view body :
      {R"({"errors":{"password":"is required"}})", R"({"password":"Password"})",
       R"({"text":"Use ?api_key=YOUR_API_KEY"})", R"({"password_expired":true,"type":"password"})",
       "a&&password==candidate;password=document.value", R"({"js-tokens":"^4.0.0"})",
       R"({"Key":"photos/2024/IMG_0042.jpg","max_tokens":4096,"token":" the"})",
       R"({"token":"getElementById"} document.getElementById)",
       R"({"buckets":[{"key":"3f2504e0-4f89-41d3-9a0c-0305e82c3301"}]})",
       R"({"Key":"uploads/3f2504e0-4f89-41d3-9a0c-0305e82c3301","sid":"SM9f86d081884c7d659a2feaa0c55ad015"})",
       R"({"sellToken":"0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48","basic-auth":"github:a/basic-auth#68b90ed"})",
       R"({"key":"ssh-ed25519 AAAAC380yuJ5LtOFHRTt53QEbMmUOagXWQoFlHODmmYHnc0G7P8"})",
       "token = this.v2.get(1); password: string;",
       R"({"signatures":[{"sig":"MEUCIQDx7Zk2mVx9TfB4nLw8RcY3hJd"}]})",
       "https://user:pass@example.com ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
       "if (line == \"-----BEGIN PRIVATE KEY-----\") task-scheduler-and-runner"}) {
    EXPECT_EQ(redacted_body(body), body);
  }
}

TEST(HarRedaction, KnowsATokenUnderAnyScheme) {
  for (const std::string scheme : {"Bearer ", "ApiKey ", "SSWS ", "DeepL-Auth-Key "}) {
    const std::string token(kRandom);
    Entry entry = answered("invalid key " + token, "/", {{"authorization", scheme + token}});
    Redactor(RedactionRules()).redact(entry, {});
    EXPECT_EQ(shown(entry.body.view()), "invalid key " + std::string(token.size(), '#'));
  }
}

TEST(HarRedaction, HidesAnAttributeAndARolesSecretInARequest) {
  for (const auto& [body, value] : std::vector<std::pair<std::string, std::string>>{
           {R"(<login name="bob" password="tulips"/>)", "tulips"},
           {R"({"secret_id":"3f2504e0-4f89-41d3-9a0c-0305e82c3301"})",
            "3f2504e0-4f89-41d3-9a0c-0305e82c3301"}}) {
    Entry entry = entry_for("POST", "http://a.test/", body, {{"content-type", "text/plain"}});
    Redactor(RedactionRules()).redact(entry, {});
    EXPECT_EQ(entry.request.body.bytes(), replace_all(body, value, kRedacted));
  }
}

TEST(HarRedaction, HidesASecretThatIsStoredWithGoogleAndItsChecksum) {
  const auto recorded = [](const std::string& path) {
    Entry entry = entry_for("POST", "http://a.test/v1/projects/1/" + path,
                            R"({"payload": {"data": "dHVsaXBz", "dataCrc32c": "1848120553"}})");
    Redactor(RedactionRules()).redact(entry, {});
    return std::string(entry.request.body.bytes());
  };
  EXPECT_EQ(recorded("secrets/db:addVersion"),
            R"({"payload": {"data": "__REDACTED__", "dataCrc32c": "__REDACTED__"}})");
  EXPECT_THAT(recorded("topics/db:publish"), HasSubstr("dHVsaXBz"));
}

TEST(HarRedaction, HidesAValueWhoseNameStandsBesideOrAroundIt) {
  for (const std::string_view form :
       {R"({"keys":[{"keyName":"key1","value":"@","permissions":"FULL"}]})",
        R"({"access":{"token":{"expires":"2030-01-01T00:00:00Z","id":"@","tenant":{}}}})",
        R"({"name":"projects/1/secrets/db/versions/2","payload":{"data":"@"}})",
        "<member><name>api_key</name>\n<value><string>@</string></value></member>",
        "<member><name>password</name><value>@</value></member>",
        "<dict><key>Token</key><string>@</string></dict>"}) {
    EXPECT_EQ(shown(redacted_body(replace_all(form, "@", kRandom))),
              replace_all(form, "@", std::string(kRandom.size(), '#')));
  }
}

TEST(HarRedaction, LeavesAValueThatOnlyStandsNearSuchAName) {
  for (const std::string_view form :
       {R"({"token":{"tenant":{"id":"@"}}})", R"({"token":{"kind":"a"},"id":"@"})",
        R"({"token":{"id":"3f2504e0-4f89-41d3-9a0c-0305e82c3301"}})", R"({"payload":{"data":"@"}})",
        "<a><name>token</name><size>1</size><value>@</value></a>",
        "<member><name>build</name><value><string>@</string></value></member>"}) {
    const std::string body = replace_all(form, "@", kRandom);
    EXPECT_EQ(redacted_body(body), body);
  }
}

TEST(HarRedaction, LeavesASymbolAndACookieThatIsAskedFor) {
  Entry entry = answered("", "/?token=ETH&cookie=value");
  EXPECT_THAT(Redactor(RedactionRules()).redact(entry, {}), testing::IsEmpty());
}

TEST(HarRedaction, HidesOnlyThePasswordOfADocumentThatComesBack) {
  const std::string body =
      R"({"SecretString":"{\"user\":\"admin\",\"password\":\"Hq8sLw2Zx7Vb\"}"})";
  Entry entry = entry_for("POST", "http://a.test/", body);
  entry.body.append(body);
  Redactor(RedactionRules()).redact(entry, {});
  EXPECT_EQ(shown(entry.body.view()), replace_all(body, "Hq8sLw2Zx7Vb", "############"));
}

TEST(HarRedaction, HidesAWordOnlyUnderItsName) {
  Entry entry = entry_for("POST", "http://a.test/", R"({"password":"postgres"})");
  entry.body.append(R"({"engine":"postgres","password":"postgres"})");
  Redactor(RedactionRules()).redact(entry, {});
  EXPECT_EQ(shown(entry.body.view()), R"({"engine":"postgres","password":"########"})");
}

TEST(HarRedaction, HidesTheStringsOfMembersThatTheUserNames) {
  Entry entry = entry_for("POST", "http://a.test/",
                          R"({"a": "key", "b": [{"KEY" : "x\"y"}, {"key": 1}], "key":""})");
  entry.body.append(R"(data: {"key": "abc", "keys": "d"} {"key": "cu)");
  redact_key_and_secret(entry);
  EXPECT_EQ(entry.request.body.bytes(),
            R"({"a": "key", "b": [{"KEY" : "__REDACTED__"}, {"key": 1}], "key":""})");
  EXPECT_EQ(entry.body.view(), R"(data: {"key": "***", "keys": "d"} {"key": "**)");
}

TEST(HarRedaction, HidesWholeValuesOnlyAndLeavesJsonValid) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"12345678", R"({"id":912345678,"a":0.12345678,"b":-12345678,"c":"12345678-1"})", ""},
      {"12345678", R"({"n":12345678,"s":"is\n12345678."})",
       R"({"n":########,"s":"is\n########."})"},
      {"username", R"({"username":"username"})", R"({"username":"########"})"},
      {"abcdefg\\", R"(["abcdefg\\"])", R"(["########"])"},
      {"0123456789abcdef", "/bot0123456789abcdef/", "/bot################/"},
      {"two words", R"(two+words two%20words tw\u006f words dHdvIHdvcmRz)",
       "######### ######### ######### ############"},
  };
  for (const auto& [credential, body, expected] : cases) {
    Entry entry = answered(body, "/", {{"key", credential}});
    redact_key_and_secret(entry);
    EXPECT_EQ(shown(entry.body.view()), expected.empty() ? body : expected);
    EXPECT_EQ(entry.pieces[0].size, entry.body.size());
  }
}

TEST(HarRedaction, KnowsTheTokensInCookiesAndBasicButNotTheSettings) {
  Entry entry = answered(
      "0123456789abcdef s:01a34b67c9zyxwv k3y0fUs3r America/Los_Angeles alice@example.com", "/",
      {{"cookie",
        R"(a="0123456789abcdef"; b=s%3A01a34b67c9zyxwv; tz=America/Los_Angeles; user=alice@example.com)"},
       {"authorization", "Basic azN5MGZVczNyOlg="}});
  redact_key_and_secret(entry);
  EXPECT_EQ(shown(entry.body.view()),
            "################ ################# ######### America/Los_Angeles alice@example.com");
  EXPECT_EQ(entry.request.headers[0].value,
            R"(a="__REDACTED__"; b=__REDACTED__; tz=America/Los_Angeles; user=alice@example.com)");
}

TEST(HarRedaction, KeepsANameAndAddsAShape) {
  const std::string body =
      fmt::format(R"({{"nextToken":"{}","note":"ticket T-81726354"}})", kRandom);
  EXPECT_EQ(shown(redacted_body(
                body, {.kept_names = {"next_token"}, .patterns = {*Pattern::parse(R"(T-(\d+))")}})),
            replace_all(body, "81726354", "########"));
}

TEST(StandIn, HasTheLengthAndAlphabetOfItsValue) {
  for (const auto& [value, form] : std::vector<std::pair<std::string, std::string>>{
           {"918273645509", "[0-9]{12}"},
           {"9f86d081884c7d659a2feaa0", "[0-9a-f]{24}"},
           {"3f2504e0-4f89-41d3-9a0c-0305e82c3301",
            "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[-0-9a-f]{16}"},
           {"wJal/XUtn+EMI7K7MDENGb==", "[A-Za-z0-9]{22}=="},
           {"AKIAQ7ZK2MVX4TFB4NLW", "AKIA[A-Z2-7]{16}"}}) {
    const std::string stand_in = make_stand_in(value, 1);
    EXPECT_THAT(stand_in, testing::MatchesRegex(form));
    EXPECT_TRUE(holds_stand_in(stand_in)) << stand_in;
  }
}

TEST(StandIn, FollowsFromItsPlaceAndNotFromItsValue) {
  const auto tokens = [](std::string_view first, std::string_view second) {
    return redacted_body(fmt::format(R"([{{"token":"{}"}},{{"token":"{}"}}])", first, second));
  };
  const std::string body = tokens(kRandom, "Z1x2C3v4B5n6M7a8S9d0F1g2");
  EXPECT_EQ(body, tokens("P0o9I8u7Y6t5R4e3W2q1L0k9", kRandom));
  EXPECT_NE(body.substr(11, kRandom.size()),
            body.substr(body.size() - 3 - kRandom.size(), kRandom.size()));
}

TEST(StandIn, TakesThePlaceOfWhatAClientSendsBack) {
  Redactor redactor({});
  Entry page = answered(fmt::format(R"({{"token":"{}"}})", kRandom));
  page.head.headers = {
      {"x-amz-checksum-crc32", "AAAA"}, {"x-amz-crc32", "1"}, {"content-md5", "A"}};
  page.order = 1;
  EXPECT_THAT(redactor.redact(page, {}), testing::ElementsAre("token"));
  EXPECT_THAT(page.head.headers, testing::IsEmpty());
  Entry next = answered("", "/after/" + std::string(kRandom));
  next.order = 2;
  redactor.redact(next, {});
  EXPECT_EQ(next.request.url.path,
            "/after/" + std::string(page.body.view().substr(10, kRandom.size())));
  EXPECT_THAT(Redactor(RedactionRules()).redact(page, {}), testing::IsEmpty());
}

TEST(HarRedaction, MakesAStringOfANumberInARequest) {
  Entry entry =
      entry_for("POST", "http://a.test/", R"({"password":123456,"text":"{\"password\":123456}"})");
  Redactor(RedactionRules()).redact(entry, {});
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
    Redactor(RedactionRules()).redact(entry, {});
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
