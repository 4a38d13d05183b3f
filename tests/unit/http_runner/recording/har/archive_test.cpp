#include <random>

#include "tests/common/temp_dir.h"
#include "tests/unit/http_runner/recording/samples.h"

namespace exec_server::recording {
namespace {

using namespace std::chrono_literals;

Entry read_response(const std::string& response) {
  return std::move(archive_of(answering(response)).entries.at(0));
}

std::vector<std::size_t> piece_sizes(const Entry& entry) {
  std::vector<std::size_t> sizes;
  sizes.reserve(entry.pieces.size());
  for (const Piece& piece : entry.pieces) {
    sizes.push_back(piece.size);
  }
  return sizes;
}

TEST(HarArchive, KeepsAnyBytesThroughWritingAndReading) {
  std::mt19937 random(7);
  const std::vector<std::string> atoms = {"a", "é", "🙂", "\"",   "\\",   "\n",
                                          "%", "|", "\x1b", "\xff", {'\0'}, "\\ud800"};
  const auto some_bytes = [&] {
    std::string bytes;
    for (auto count = random() % 6; count > 0; --count) {
      bytes += atoms[random() % atoms.size()];
    }
    return bytes;
  };
  for (int round = 0; round < 300; ++round) {
    Entry entry = entry_for("POST", "http://a.test/", some_bytes());
    entry.head.headers = {{"content-type", round % 2 == 0 ? "text/plain; charset=latin1" : "a/b"}};
    for (const std::string& piece : {"x" + some_bytes(), "y" + some_bytes()}) {
      entry.body.append(piece);
      entry.pieces.push_back({piece.size(), {.time = 1500us, .after = 9}});
    }
    const Entry read = std::move(archive_of(text_of(entry)).entries.at(0));
    EXPECT_EQ(read.request.body.bytes(), entry.request.body.bytes());
    EXPECT_FALSE(read.has_any_request_body);
    EXPECT_EQ(read.body.view(), entry.body.view());
    EXPECT_EQ(read.head.headers, entry.head.headers);
    EXPECT_EQ(piece_sizes(read), piece_sizes(entry));
    EXPECT_EQ(read.pieces[1].due.time, 1500us);
    EXPECT_EQ(read.pieces[1].due.after, 9);
  }
}

TEST(HarArchive, KeepsTheBytesOfAHeadThatIsNotText) {
  Entry entry = entry_for("GET", "http://a.test/");
  entry.head = {418, {{"a", "a\2b"}, {"b", "caf\xE9"}, {"c", "café\1"}, {"d", "café"}}, "Th\xE9"};
  const Entry read = std::move(archive_of(text_of(entry)).entries.at(0));
  EXPECT_EQ(read.head.headers, entry.head.headers);
  EXPECT_EQ(read.head.status_text, entry.head.status_text);
}

TEST(HarArchive, OrdersEntriesAsTheyBegan) {
  const auto ordered = [](const std::string& order) {
    return R"({"_order": )" + order + "," + answering(R"({"status": 200})").substr(1);
  };
  const Archive archive = archive_of(ordered("5") + "," + ordered("2") + "," + ordered("null"));
  EXPECT_EQ(archive.entries.at(0).number, 2);
  EXPECT_EQ(archive.entries.at(1).number, 1);
  EXPECT_EQ(archive.entries.at(2).order, 6);
}

TEST(HarArchive, KeepsTheOrderOfAFileThatSeveralThreadsRead) {
  std::string entries = answering(R"({"status": "odd"})");
  for (int i = 2; i <= 4001; ++i) {
    entries += "," + answering(R"({"status": 200})", "/" + std::to_string(i));
  }
  const Archive archive =
      parse_archive("a.har", R"({"log": {"creator": {}, "entries": [)" + entries + "]}}");
  EXPECT_EQ(archive.skipped.size(), 1);
  ASSERT_EQ(archive.entries.size(), 4000);
  for (const Entry& entry : archive.entries) {
    ASSERT_EQ(entry.request.url.path, "/" + std::to_string(entry.order));
    ASSERT_EQ(entry.number, entry.order);
  }
}

TEST(HarArchive, FitsThePiecesToAnEditedBody) {
  const auto sizes_for = [](const std::string& text) {
    return piece_sizes(read_response(R"({"status": 200, "_pieces": [{"size": 2}, {"size": 2}],
                                         "content": {"text": ")" +
                                     text + "\"}}"));
  };
  EXPECT_THAT(sizes_for("abcdefg"), testing::ElementsAre(2, 5));
  EXPECT_THAT(sizes_for("a"), testing::ElementsAre(1, 0));
}

TEST(HarArchive, ReadsAWholeNumberWithAPoint) {
  EXPECT_EQ(read_response(R"({"status": 503.0})").head.status, 503);
}

TEST(HarArchive, SkipsWhatIsNotHttp) {
  for (const std::string& url :
       std::vector<std::string>{"data:,a", "data:," + std::string(100'000, 'a'),
                                "blob:http://a.test/1", "chrome-extension://abc/x.js"}) {
    EXPECT_TRUE(archive_of(R"({"startedDateTime": "", "request": {"url": ")" + url + "\"}}")
                    .entries.empty());
  }
}

TEST(HarArchive, TakesAWebSocketWithNoMessagesAsNotRecorded) {
  EXPECT_EQ(read_response(R"({"status": 101})").not_recorded,
            "it is a WebSocket, and has no _webSocketMessages");
}

TEST(HarArchive, ReadsHeadersAsBrowsersSaveThem) {
  const Entry entry = read_response(R"({"status": 200, "headers": [
      {"name": ":status", "value": "200"}, {"name": "Set-Cookie", "value": "a=1\nb=2"},
      {"name": "Content-Type", "value": "text/plain; charset=ISO-8859-1"}],
      "content": {"text": "café"}})");
  EXPECT_EQ(entry.head.headers, (Headers{{"set-cookie", "a=1"},
                                         {"set-cookie", "b=2"},
                                         {"content-type", "text/plain; charset=utf-8"}}));
}

TEST(HarArchive, ReadsBodiesAsOtherToolsSaveThem) {
  const auto body_of = [](const std::string& content) {
    return std::string(read_response(R"({"status": 200, "content": )" + content + "}").body.view());
  };
  EXPECT_EQ(body_of(R"({"encoding": "base64", "text": "YWJj\r\nZA"})"), "abcd");
  EXPECT_EQ(body_of(R"({"text": "a\udc80\udcffb"})"),
            "a\x80\xff"
            "b");
  EXPECT_EQ(body_of(R"({"text": "\ud83d\ude42 \\ud83d \ud83d"})"), "🙂 \\ud83d \uFFFD");
  EXPECT_EQ(body_of(R"({"size": 99, "text": "short", "encoding": null})"), "short");
}

TEST(HarArchive, KnowsABodyThatAnotherToolLeftOutOrCut) {
  EXPECT_THAT(read_response(R"({"status": 200, "content": {"size": 9}})").not_recorded,
              HasSubstr("did not save"));
  EXPECT_THAT(read_response(R"({"status": 200, "content": {"size": 2000000, "text": ")" +
                            std::string(kMiB, 'a') + "\"}}")
                  .not_recorded,
              HasSubstr("cut at 1MiB"));
  EXPECT_EQ(read_response(R"({"status": 302, "headers": [{"name": "Location", "value": "/b"}],
                              "content": {"size": 9}})")
                .not_recorded,
            "");
}

TEST(HarArchive, ReadsBodiesFromFilesBesideItAndNowhereElse) {
  const test::TempDir folder;
  folder.write("body.txt", "attached");
  const auto load = [&](const std::string& name) {
    return load_archive(folder.write(
        "a.har", R"({"log": {"entries": [)" +
                     answering(R"({"status": 200, "content": {"_file": ")" + name + "\"}}") +
                     "]}}"));
  };
  EXPECT_EQ(load("body.txt").entries.at(0).body.view(), "attached");
  EXPECT_THAT(config_error_of([&] { load(folder.path("body.txt")); }), HasSubstr("own folder"));
  EXPECT_THAT(config_error_of([&] { load("gone.txt"); }), HasSubstr("No such file"));
}

TEST(HarArchive, GivesOtherToolsFailuresAKind) {
  const std::vector<std::pair<std::string, std::optional<ErrorKind>>> cases = {
      {R"({"status": 0, "_error": null, "content": {}})", ErrorKind::connect},
      {R"({"status": 0, "_error": "net::ERR_NAME_NOT_RESOLVED"})", ErrorKind::dns},
      {R"({"status": -1, "_failureText": "net::ERR_CERT_DATE_INVALID"})", ErrorKind::tls},
      {R"({"status": 200, "_error": "net::ERR_INCOMPLETE_CHUNKED_ENCODING"})",
       ErrorKind::truncated},
      {R"({"status": 204, "_error": "net::ERR_ABORTED"})", std::nullopt},
  };
  for (const auto& [response, kind] : cases) {
    const std::optional<Failure> failure = read_response(response).failure;
    EXPECT_EQ(failure ? std::optional(failure->kind) : std::nullopt, kind) << response;
  }
}

TEST(HarArchive, NamesTheEntryAndTheFieldThatAreBroken) {
  std::string headers = R"({"name": "a", "value": "b"})";
  for (std::size_t i = 0; i < kMaxHeaderCount; ++i) {
    headers += R"(,{"name": "a", "value": "b"})";
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"7", "it must be an object"},
      {"{}", "request is missing"},
      {R"({"request": {"url": "localhost:80/"}})", "request.url is not an http or https URL"},
      {R"({"request": {"url": "http://a.test"}, "response": {}})", "request.method is missing"},
      {answering("{}"), "response.status is missing"},
      {answering(R"({"status": "200"})"), "response.status must be a number"},
      {answering(R"({"status": 200.5})"), "response.status must be a whole number"},
      {answering(R"({"status": 42})"), "response.status must be 0, or from 100 to 999"},
      {answering(R"({"status": 200, "headers": {"a": "b"}})"), "response.headers must be an array"},
      {answering(R"({"status": 200, "headers": [{"name": "a b", "value": ""}]})"),
       "response.headers[0].name is not a valid header name"},
      {answering(R"({"status": 200, "headers": [{"name": "a", "value": "b\rc"}]})"),
       "response.headers[0].value holds a control character"},
      {answering(R"({"status": 200, "headers": [)" + headers + "]}"),
       "response.headers holds more than the limit of 1000"},
      {answering(R"({"status": 200, "content": {"encoding": "base64", "text": "!!"}})"),
       "response.content.text is not base64"},
      {answering(R"({"status": 200, "_pieces": ["a", {}]})"), "response._pieces[1] needs a text"},
      {answering(R"({"status": 200, "content": {"_open": true}})"),
       "response.content._open belongs directly in response"},
      {answering(R"({"status": 200, "body": "a"})"),
       "response.body is not a field; write response.content.text"},
      {answering(R"({"status": 200, "content": {"json": {}}})"),
       "response.content.json is not a field; write response.content.text"},
      {answering(R"({"status": 200, "delay": 1})"),
       "response.delay is not a field; write response._delay"},
      {R"({"request": {"url": "http://a.test", "json": {}}, "response": {}})",
       "request.json is not a field; write request.postData.text"},
      {answering(R"({"status": 200, "_dealy": 1})"), "response._dealy is not a field"},
      {answering(R"({"_failure": "refused"})"), "response._failure must be one of timeout, dns"},
      {answering(R"({"_failure": "dns", "_pieces": ["a"]})"), "response.status is missing, though"},
      {answering("{\n\"status\": 200,}"), "near response.status: parse error at line 2, column 15"},
      {R"([1, {"a": ?}])", "near [1].a: parse error"},
  };
  for (const auto& sample : cases) {
    EXPECT_THAT(
        config_error_of([&] { archive_of(answering(R"({"status": 200})") + "," + sample.first); }),
        HasSubstr("a.har: entry 2: " + sample.second));
  }
}

TEST(HarArchive, SaysWhyAWholeFileCannotBeRead) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {" \n", "the file is empty"},
      {"PK\3\4", "unpack it first"},
      {"\xFF\xFE{", "save it as UTF-8"},
      {R"({"entries": []})", "not a HAR file"},
      {"[[allow]]", "not a HAR file"},
      {R"({"log": {}})", "log.entries is missing"},
      {R"({"log": {"entries": [)", "unexpected end of input"},
      {R"({"log": {"entries[x": ?}})", "a.har: near log.entries[x: parse error"},
      {R"({"log": {"entries[7]": ?}})", "a.har: near log.entries[7]: parse error"},
      {R"({"log": {"entries": {"a": ?}}})", "a.har: near log.entries.a: parse error"},
      {R"({"log": {"entries": [7], "_formatVersion": 4}})",
       "format version 4, and this exec-server reads up to version 3"},
  };
  for (const auto& sample : cases) {
    EXPECT_THAT(config_error_of([&] { parse_archive("a.har", sample.first); }),
                HasSubstr(sample.second));
  }
}

TEST(HarArchive, IgnoresTheOwnFieldsOfAToolThatNamesItself) {
  const std::string entry = answering(R"({"status": 200, "_transferSize": 9})");
  EXPECT_EQ(parse_archive("a.har", R"({"log": {"entries": [)" + entry + R"(], "creator": {}}})")
                .entries.size(),
            1);
}

TEST(HarArchive, ReadsALocationAsTheNextHopShowsIt) {
  const auto location_before = [](const std::string& path) {
    const std::string redirect = answering(R"({"status": 302, "redirectURL": "/café"})");
    return archive_of(redirect + "," + answering(R"({"status": 200})", path))
        .entries.at(0)
        .head.headers.at(0)
        .value;
  };
  EXPECT_EQ(location_before("/caf%E9"), "/caf\xE9");
  EXPECT_EQ(location_before("/caf%C3%A9"), "/café");
}

TEST(HarArchive, TakesAMissingHeaderFromTheFieldThatRepeatsIt) {
  const auto headers_of = [](const std::string& fields) {
    return read_response(R"({"status": 302, )" + fields + "}").head.headers;
  };
  EXPECT_EQ(headers_of(R"("redirectURL": "/b", "headers": [], "content": {"mimeType": "a/b"})"),
            (Headers{{"content-type", "a/b"}, {"location", "/b"}}));
  EXPECT_EQ(headers_of(R"("redirectURL": "/b", "headers": [{"name": "Location", "value": "/c"}],
                          "content": {"mimeType": "x-unknown"})"),
            (Headers{{"location", "/c"}}));
}

}  // namespace
}  // namespace exec_server::recording
