// What other tools save replays as the right bytes, or as a miss that says why.
#include <nlohmann/json.hpp>

#include "http_runner/decode/decode_stage.h"
#include "http_runner/recording/replay/replay_stage.h"
#include "support/text.h"
#include "tests/common/bytes.h"
#include "tests/unit/http_runner/recording/samples.h"
#include "tests/unit/http_runner/stage_input.h"

namespace exec_server::recording {
namespace {

using Json = nlohmann::json;

const std::string kPng("\x89PNG\r\n\x1A\n\0\0\0\rIHDR\xFF\xD8\xC0", 19);
const std::string kGreeting = R"({"greeting":"héllo"})";
const std::string kGzipped = test::gzipped(kGreeting);

// In `response`, the headers are an object.
Json saved(const std::string& path, Json response, const Json& request = Json::object()) {
  const Json headers = response.value("headers", Json::object());
  response["headers"] = Json::array();
  for (const auto& header : headers.items()) {
    response["headers"].push_back({{"name", header.key()}, {"value", header.value()}});
  }
  response.emplace("status", 200);
  Json entry{{"request", {{"method", "GET"}, {"url", "https://site.test" + path}}},
             {"response", response}};
  entry["request"].update(request);
  return entry;
}

Json saved_text(const std::string& text, Json content = Json::object(),
                const Json& headers = Json::object()) {
  content["text"] = text;
  return {{"content", content}, {"headers", headers}};
}

std::string as_characters(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    text += fmt::format("\\u{:04x}", static_cast<unsigned char>(c));
  }
  return Json::parse('"' + text + '"');
}

std::string in_chunks(std::string_view bytes, std::string (*encode)(std::string_view)) {
  return Json::array({encode(bytes.substr(0, 7)), encode(bytes.substr(7))}).dump();
}

std::string repeated(std::string_view text, std::size_t count) {
  return replace_all(std::string(count, '.'), ".", text);
}

// Replays `entries` under a decoder, as the chain does.
class ExportReplay final : Sink {
 public:
  struct Heard {
    ResponseHead head;
    std::string body;
    std::string miss;
  };

  explicit ExportReplay(const Json& entries, bool has_creator = true,
                        const RecordingOptions& options = {})
      : replay_(Player{loop_, log_}, only(file_of(entries, has_creator)), options) {}

  Heard ask(const std::string& path, Headers headers = {}, std::string_view body = {}) {
    const Entry asked = entry_for(body.empty() ? "GET" : "POST", "https://site.test" + path, body,
                                  std::move(headers));
    TestCall call;
    const auto transfer = decode_.start(call.input(asked.request), *this);
    loop_.run();
    return std::exchange(heard_, {});
  }

 private:
  // Bytes that are not UTF-8 become U+FFFD, as they do in a tool that takes them for text.
  static Archive file_of(const Json& entries, bool has_creator) {
    Json file{{"log", {{"entries", entries}}}};
    if (has_creator) file["log"]["creator"] = {{"name", "a tool"}, {"version", "1"}};
    return parse_archive("a.har", file.dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  void on_head(ResponseHead head) override { heard_.head = std::move(head); }
  void on_data(std::string_view bytes) override { heard_.body += bytes; }
  void on_end(std::optional<Failure> failure) override {
    if (failure) {
      EXPECT_EQ(failure->kind, ErrorKind::replay_miss) << failure->message;
      heard_.miss = failure->message;
    }
    loop_.stop();
  }

  EventLoop loop_;
  Log log_{LogLevel::off};
  ReplayStage replay_;
  DecodeStage decode_{loop_, replay_};
  Heard heard_;
};

TEST(HarExport, MissesABodyThatWasLeftOutCutOrDamaged) {
  const Json gzip{{"content-encoding", "gzip"}};
  const std::vector<std::pair<Json, std::string>> cases = {
      {saved_text("", {{"size", 900}}), "did not save it"},
      {R"({"content": {"size": 0}, "headers": {"content-length": "900"}})"_json, "did not save it"},
      {R"({"content": {"size": -1}, "bodySize": -1})"_json, "did not save it"},
      {R"({"status": 201, "content": {"size": 9}, "headers": {"location": "/a"}})"_json,
       "did not save it"},
      {saved_text("é" + repeated("a", kMiB - 1), {{"size", 2'000'000}}), "cut at 1MiB"},
      {saved_text(repeated("漢", kMiB), {{"size", 2'000'000}}), "cut at 1MiB"},
      {saved_text("short", {{"size", 900}}), "5 bytes, but its content.size says 900"},
      {saved_text("short", Json::object(), {{"content-length", "90"}}), "Content-Length says 90"},
      {saved_text(kPng, {{"mimeType", "image/png"}}), "lost some of its bytes"},
      {saved_text(kGzipped, Json::object(), gzip), "lost some"},
      {saved_text("café cut", {{"size", 5000}, {"mimeType", "text/plain; charset=iso-8859-1"}}),
       "says 5000"},
      {saved_text("a\uFFFD", {{"mimeType", "application/octet-stream"}}), "lost some"},
      {saved_text(test::to_base64(kGzipped.substr(0, 20)), {{"encoding", "base64"}}, gzip),
       "still compressed"},
      {R"({"content": {"mimeType": "image/png"}, "bodySize": -1})"_json, "did not save it"},
      {R"({"content": {"size": 0}, "bodySize": 900, "headers": {"content-encoding": "gzip"}})"_json,
       "did not save it"},
      {R"({"content": {"size": 0}, "headers": {"content-encoding": "gzip"}})"_json,
       "did not save it"},
      {R"({"status": 304, "content": {"size": 900}})"_json, "did not save it"},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    ExportReplay replay(Json::array({saved("/", cases[i].first)}));
    EXPECT_THAT(replay.ask("/").miss, HasSubstr(cases[i].second)) << "case " << i;
  }
}

TEST(HarExport, GivesTheSameBytesHoweverABodyWasSaved) {
  const Json none = Json::object();
  const Json base64{{"encoding", "base64"}};
  const Json binary{{"_isBinary", true}};
  const Json gzip{{"content-encoding", "gzip"}};
  const Json image{{"content-type", "image/png"}};
  const auto gzip_of = [](const char* length) {
    return Json{{"content-encoding", "gzip"}, {"content-length", length}};
  };
  const std::vector<std::pair<std::string, Json>> cases = {
      {"", R"({"content": {"size": 0}, "headers": {"content-length": "0"}})"_json},
      {"", saved_text("", {{"size", 0}})},
      {"", {{"content", {{"size", 0}}}, {"headers", gzip_of("20")}}},
      {kGreeting, saved_text(kGreeting, {{"size", 20}})},
      {kGreeting, saved_text(kGreeting, {{"size", 24}})},
      {kGreeting, saved_text(kGreeting, {{"size", 21}}, gzip_of("41"))},
      {kGreeting, saved_text(test::to_base64(kGzipped), base64, gzip)},
      {kGreeting, saved_text(test::to_base64(kGzipped), none, gzip)},
      {kGreeting, saved_text(as_characters(kGzipped), none, gzip)},
      {kGreeting, saved_text(in_chunks(kGzipped, test::to_base64), base64, gzip)},
      {kGreeting, saved_text(in_chunks(kGzipped, to_hex), binary, gzip)},
      {kGreeting, saved_text(in_chunks(kGzipped, to_hex), none, gzip)},
      {kPng, saved_text(test::to_base64(kPng), none, image)},
      {kPng, saved_text(test::to_base64(kPng), {{"size", kPng.size()}})},
      {kPng, saved_text(as_characters(kPng), none, image)},
      {kPng, saved_text(to_hex(kPng), binary)},
      {R"(["abcd","ef01"])", saved_text(R"(["abcd","ef01"])", none, gzip)},
      {R"({"ok":true})", saved_text(R"({"ok":true})", {{"size", 31}, {"compression", -20}}, gzip)},
      {"a\xE9\xFF", saved_text(as_characters("a\xE9\xFF"), {{"size", 3}},
                               {{"content-type", "application/x-protobuf"}})},
      {"word", saved_text("word", {{"size", 4}})},
      {kGzipped, saved_text(test::to_base64(kGzipped), base64, gzip_of("64"))},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto heard = ExportReplay(Json::array({saved("/", cases[i].second)})).ask("/");
    EXPECT_EQ(heard.miss, "") << "case " << i;
    EXPECT_EQ(heard.body, cases[i].first) << "case " << i;
  }
}

TEST(HarExport, KeepsAWordThatAPersonWroteForABinaryBody) {
  const auto replayed = [](const std::string& text) {
    const Json entry = saved("/", saved_text(text, {{"mimeType", "image/png"}}));
    return ExportReplay(Json::array({entry}), false).ask("/").body;
  };
  EXPECT_EQ(replayed("fake"), "fake");
  EXPECT_EQ(replayed("pdfbytes"), "pdfbytes");
  EXPECT_EQ(replayed(test::to_base64(kPng)), kPng);
}

TEST(HarExport, GivesA304OnlyToARequestThatHasACopy) {
  const Json cached = R"({"status": 304, "statusText": "Not Modified",
                          "content": {"size": 4, "text": "kept"}})"_json;
  const Json conditional = R"({"headers": [{"name": "if-none-match", "value": "\"1\""}]})"_json;
  ExportReplay replay(
      Json::array({saved("/cached", cached), saved("/bare", {{"status", 304}}, conditional)}), true,
      {.repeats_last = true});
  const auto fresh = replay.ask("/cached");
  EXPECT_EQ(fresh.head.status, 200);
  EXPECT_EQ(fresh.body, "kept");
  for (const char* path : {"/cached", "/bare"}) {
    const auto heard = replay.ask(path, {{"if-none-match", R"("1")"}});
    EXPECT_EQ(heard.head.status, 304) << path;
    EXPECT_EQ(heard.body, "") << path;
  }
  EXPECT_THAT(replay.ask("/bare").miss, HasSubstr("is a 304 with no body"));
}

TEST(HarExport, TakesNumbersAndListsForValuesAndOrdersThatCountFrom0) {
  const Json odd = R"([{"name": "x-count", "value": 3},
                       {"name": "set-cookie", "value": ["a=1", "b=2"]}])"_json;
  Json entries = Json::array({saved("/other", Json::object(), {{"headers", odd}}),
                              saved("/", {{"status", 202}}), saved("/", {{"status", 200}})});
  entries[0]["response"]["headers"] = odd;
  entries[0]["_order"] = entries[1]["_order"] = 0;
  entries[2]["_order"] = 1;
  ExportReplay replay(entries);
  EXPECT_EQ(replay.ask("/other").head.headers,
            (Headers{{"x-count", "3"}, {"set-cookie", "a=1"}, {"set-cookie", "b=2"}}));
  EXPECT_EQ(replay.ask("/").head.status, 202);
  EXPECT_EQ(replay.ask("/").head.status, 200);
}

TEST(HarExport, MatchesABrowsersUploadWithoutTheBytesOfItsFile) {
  const auto form = [](const char* boundary, const char* note, const char* bytes) {
    return fmt::format(
        "--{0}\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\n{1}\r\n"
        "--{0}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a;b.txt\"\r\n"
        "Content-Type: text/plain\r\n\r\n{2}\r\n--{0}--\r\n",
        boundary, note, bytes);
  };
  const auto posted = [](const char* key, const Json& value) {
    const Json data{{"mimeType", "multipart/form-data; boundary=web"}, {key, value}};
    return saved("/", Json::object(), {{"method", "POST"}, {"postData", data}});
  };
  const Json params = R"([{"name": "note", "value": "listed"},
                          {"name": "file", "fileName": "a;b.txt"}])"_json;
  ExportReplay replay(
      Json::array({posted("text", form("web", "saved", "")), posted("params", params)}));
  const auto upload = [&](const char* note) {
    return replay.ask("/", {{"content-type", "multipart/form-data; boundary=x"}},
                      form("x", note, "bytes"));
  };
  EXPECT_THAT(upload("other").miss,
              HasSubstr(R"(form field `note` is "other" instead of "saved")"));
  EXPECT_EQ(upload("listed").head.status, 200);
  EXPECT_EQ(upload("saved").head.status, 200);
}

TEST(HarExport, NamesAFenceOrACommentWithItsLine) {
  const std::string har = R"({"log": {"entries": []}})";
  const auto error_of = [](const std::string& text) {
    return config_error_of([&] { parse_archive("a.har", text); });
  };
  EXPECT_THAT(error_of("```json\n" + har + "\n```"), HasSubstr("line 1 is a Markdown fence"));
  EXPECT_THAT(error_of("\n// saved on Monday\n" + har), HasSubstr("line 2 is a comment"));
  EXPECT_THAT(error_of("Here it is:\n" + har), HasSubstr("line 1 does not start with {"));
}

}  // namespace
}  // namespace exec_server::recording
