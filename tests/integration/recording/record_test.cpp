#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "tests/integration/recording/scene.h"

namespace exec_server::test {
namespace {

using Record = HarTest;

TEST_F(Record, ReplaysWhatTheClientSawLiveWithoutTheOrigin) {
  origin_.on("/text", respond_with(200, "é\n", {{"x-a", "1"}, {"x-a", "caf\xE9"}}));
  origin_.on("/binary", respond_with(404, noise(300 * KiB)));
  origin_.on("/gzip", respond_with(200, gzipped("inside"), {{"content-encoding", "gzip"}}));
  origin_.on("/brotli", respond_with(200, "opaque", {{"content-encoding", "br"}}));
  origin_.on("/moved", redirect_to("/text"));
  origin_.on("/head",
             send_raw("HTTP/1.1 200 OK\r\ncontent-length: 9\r\nconnection: close\r\n\r\n"));
  origin_.on("/cut", send_raw("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nabc"));
  std::vector<Params> requests = {Params("HEAD", origin_.url("/head")),
                                  post(origin_.url("/text"), noise(100)),
                                  get(origin_.url_as("origin.test", "/text")),
                                  get("http://unknown.test/"),
                                  get(origin_.url("/hung")).with("timeoutMs", 50),
                                  get(origin_.url("/gzip")).with("decompress", false)};
  for (const std::string path : {"/text", "/binary", "/gzip", "/brotli", "/moved", "/cut"}) {
    requests.push_back(get(origin_.url(path)));
    requests.push_back(get(origin_.url(path)).stream());
  }
  HarServer recorder({"--record", file_});
  recorder.dns().map("origin.test");
  std::vector<Fetched> live;
  live.reserve(requests.size());
  for (const Params& request : requests) {
    live.push_back(recorder.fetch(request));
  }
  ASSERT_EQ(recorder.leave_and_stop(), 0);
  EXPECT_EQ(entries().size(), requests.size() + 2) << "each redirect is an entry of its own";
  EXPECT_THAT(folder_.read("a.har"), HasSubstr(R"("text": "é\n")"));

  const std::size_t connections = origin_.connections();
  HarServer replayer({"--replay", file_});
  for (std::size_t i = 0; i < requests.size(); ++i) {
    SCOPED_TRACE(requests[i].json.dump());
    const Fetched replayed = replayer.fetch(requests[i]);
    EXPECT_EQ(replayed.status, live[i].status);
    EXPECT_EQ(replayed.headers, live[i].headers);
    EXPECT_TRUE(replayed.body == live[i].body);
    EXPECT_EQ(replayed.url, live[i].url);
    EXPECT_EQ(replayed.error, live[i].error);
    EXPECT_EQ(replayed.kind, live[i].kind);
    EXPECT_EQ(replayed.sent, live[i].sent);
  }
  EXPECT_EQ(origin_.connections(), connections);
  EXPECT_THAT(replayer.dns().lookups(), testing::IsEmpty());
  EXPECT_EQ(replayer.leave_and_stop(), 0);
  EXPECT_THAT(replayer.errors(), Not(HasSubstr("unused entry")));
}

TEST_F(Record, ServesRawAndDecodedEntriesToEitherKindOfCaller) {
  const std::string url =
      origin_.on("/", respond_with(200, gzipped("inside"), {{"content-encoding", "gzip"}}));
  HarServer recorder({"--record", file_});
  recorder.fetch(get(url).with("decompress", false));
  recorder.fetch(get(url));
  ASSERT_EQ(recorder.leave_and_stop(), 0);
  EXPECT_EQ(entries()[0]["response"]["content"]["_raw"], true);

  HarServer replayer({"--replay", file_});
  for (const bool decompress : {true, false}) {
    const Fetched replayed = replayer.fetch(get(url).with("decompress", decompress));
    EXPECT_EQ(replayed.body, "inside");
    EXPECT_EQ(replayed.header("content-encoding"), std::nullopt);
    EXPECT_EQ(replayed.header("content-length"), std::nullopt);
  }
}

TEST_F(Record, KeepsAConversationInTheMiddleOfAStreamThatStaysOpen) {
  const Params answer = post(origin_.on("/answer", respond_with(202)), "yes");
  HarServer recorder({"--record", file_});
  recorder.client.start(get(origin_.url("/call")).stream());
  Exchange call = origin_.next();
  call.begin();
  call.chunk("question");
  ASSERT_EQ(recorder.client.read(8), "question");
  recorder.fetch(answer);
  call.chunk("result");
  ASSERT_EQ(recorder.client.read(6), "result");
  ASSERT_EQ(recorder.leave_and_stop(), 0);
  EXPECT_EQ(entries()[1]["_order"], 1);
  EXPECT_EQ(entries()[1]["response"]["_open"], true);

  HarServer replayer({"--replay", file_});
  RpcClient& client = replayer.client;
  EXPECT_EQ(client.result(client.start(get(origin_.url("/call")).stream())).status, 200);
  EXPECT_EQ(client.next_delta().bytes, "question");
  EXPECT_TRUE(client.silent_for(glance));
  EXPECT_EQ(client.fetch(answer).status, 202);
  EXPECT_EQ(client.next_delta().bytes, "result");
  EXPECT_TRUE(client.silent_for(glance));
  client.notify("http/request/cancel", {{"requestId", "s"}});
  EXPECT_EQ(client.next_delta().kind, "cancelled");
}

TEST_F(Record, KeepsCredentialsOutAndReplaysWithoutThem) {
  origin_.on("*", [](Exchange& exchange) {
    exchange.respond(200, exchange.request().head,
                     {{"set-cookie", "sid=hush7Zk2mVx9Tf-jar; Path=/"}});
  });
  const std::string policy =
      folder_.write("policy.toml",
                    "[[allow]]\nhosts = '127.0.0.1:*'\n[[secret]]\nenv = 'TOKEN'\n"
                    "hosts = '127.0.0.1:*'\nheader = 'x-server'\n");
  const auto request = [&](const std::string& word) {
    return post("http://user:" + word + "-password@" + origin_.authority() + "/?a=1&sig=" + word +
                    "-query",
                Json{{"pasted", word.substr(0, 4) + "-declared"}}.dump())
        .header("cookie", "sid=" + word + "-cookie")
        .header("proxy-authorization", word + "-proxy")
        .header("x-api-key", word + "-api-key")
        .header("x-own", word + "-own-header");
  };
  HarServer recorder(
      {"--record", file_, "--policy", policy, "--redact", "X-Own", "--redact", "sig"},
      {.environment = {{"TOKEN", "hush-declared"}}});
  EXPECT_THAT(recorder.fetch(request("hush7Zk2mVx9Tf")).body, HasSubstr("hush7Zk2mVx9Tf-api-key"));
  ASSERT_EQ(recorder.leave_and_stop(), 0);
  EXPECT_THAT(folder_.read("a.har"), Not(HasSubstr("hush")));
  EXPECT_THAT(folder_.read("a.har"), Not(HasSubstr(to_base64("user:hush7Zk2mVx9Tf-password"))));
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(file_).permissions(), perms::owner_read | perms::owner_write);

  HarServer replayer(
      {"--replay", file_, "--policy", policy, "--match", "method,url,body,header:x-own"});
  EXPECT_THAT(replayer.fetch(request("else0Qw3ErT5yU")).header("set-cookie").value_or(""),
              testing::MatchesRegex("sid=REDACT7[A-Z2-7]{11}; Path=/"));
}

TEST_F(Record, SurvivesAKillAndIsAddedTo) {
  const std::string url = origin_.on("/", respond_with(200, "ok"));
  for (const std::size_t count : {1U, 2U}) {
    HarServer recorder({"--record", file_});
    recorder.fetch(get(url));
    wait_for_entries(count);
    recorder.signal(SIGKILL);
    recorder.wait();
    ASSERT_EQ(entries().size(), count);
    EXPECT_EQ(entries().back()["_order"], count);
  }
}

TEST_F(Record, RefusesAFileThatItCannotHaveToItself) {
  const Server first({"--record", file_});
  for (const auto& [path, cause] : Fields{{file_, "another server is recording to it"},
                                          {folder_.path("no/a.har"), "No such file"},
                                          {"/dev/null", "not a regular file"}}) {
    EXPECT_TRUE(refuses_to_start({"--record", path}, cause));
  }
}

TEST_F(Record, ReportsAFailedWriteAndKeepsTheFileWhole) {
  HarServer recorder({"--record", file_});
  const rlimit limit{64 * KiB, 64 * KiB};
  ASSERT_EQ(::prlimit(recorder.pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  const std::string large(100 * KiB, 'a');
  EXPECT_EQ(recorder.fetch(get(origin_.on("/large", respond_with(200, large)))).body, large);
  recorder.wait_for_error_text("cannot write " + file_);
  recorder.fetch(get(origin_.on("/small", respond_with(200))));
  EXPECT_NE(recorder.leave_and_stop(), 0);
  ASSERT_EQ(entries().size(), 1);
  EXPECT_EQ(entries()[0]["request"]["url"], origin_.url("/small"));
}

TEST_F(Record, PassesOnABodyOverTheLimitButCannotReplayIt) {
  const std::string url = origin_.on("/", respond_with(200, std::string(64 * MiB + 1, 'a')));
  HarServer recorder({"--record", file_});
  EXPECT_EQ(recorder.fetch(get(url).stream()).body.size(), 64 * MiB + 1);
  ASSERT_EQ(recorder.leave_and_stop(), 0);

  HarServer replayer({"--replay", file_});
  EXPECT_THAT(replayer.fetch(get(url).stream()).error,
              HasSubstr("was not recorded: it is larger than the limit of 64MiB"));
  EXPECT_NE(replayer.leave_and_stop(), 0);
}

TEST_F(Record, WithReplayFetchesOnlyTheMisses) {
  origin_.on("*", [](Exchange& exchange) { exchange.respond(200, exchange.request().target); });
  for (const Arguments& paths : {Arguments{"/a"}, Arguments{"/a", "/b"}, Arguments{"/b", "/a"}}) {
    HarServer server({"--replay", file_, "--record", file_});
    for (const std::string& path : paths) {
      EXPECT_EQ(server.fetch(get(origin_.url(path))).body, path);
    }
    EXPECT_EQ(server.leave_and_stop(), 0);
  }
  EXPECT_EQ(origin_.requests().size(), 2);
  EXPECT_EQ(entries().size(), 2);
}

TEST_F(Record, OffersOnlyWhatItDecodesAndDropsWhatItCannotSearch) {
  const std::string url =
      origin_.on("/", respond_with(200, "opaque", {{"content-encoding", "compress"}}));
  HarServer recorder({"--record", file_});
  const Params request = get(url)
                             .header("accept-encoding", "compress, gzip")
                             .header("authorization", "Bearer 12345678");
  EXPECT_EQ(recorder.fetch(request).body, "opaque");
  EXPECT_EQ(origin_.last_request().header("accept-encoding"), "gzip");
  ASSERT_EQ(recorder.leave_and_stop(), 0);
  EXPECT_THAT(recorder.errors(), HasSubstr("not recording a body of request 1"));
  EXPECT_TRUE(entries()[0]["response"]["content"].contains("_notRecorded"));
  EXPECT_FALSE(entries()[0]["response"]["content"].contains("text"));
}

TEST_F(Record, ServesACodingOnlyToARawCallerThatStillOffersIt) {
  const std::string url =
      origin_.on("/", respond_with(200, gzipped("inside"), {{"content-encoding", "gzip"}}));
  const auto offering = [&](const std::string& codings) {
    return get(url).with("decompress", false).header("accept-encoding", codings);
  };
  HarServer recorder({"--record", file_});
  recorder.fetch(offering("gzip"));
  ASSERT_EQ(recorder.leave_and_stop(), 0);

  HarServer replayer({"--replay", file_, "--replay-repeat"});
  EXPECT_EQ(replayer.fetch(offering("br, GZIP;q=0.5")).body, gzipped("inside"));
  EXPECT_EQ(replayer.fetch(offering("gzip;q=0")).body, "inside");
  const Fetched plain = replayer.fetch(get(url).with("decompress", false));
  EXPECT_EQ(plain.body, "inside");
  EXPECT_EQ(plain.header("content-encoding"), std::nullopt);
}

}  // namespace
}  // namespace exec_server::test
