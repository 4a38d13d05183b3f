#include "tests/integration/recording/scene.h"

namespace exec_server::test {
namespace {

using Replay = HarTest;

Json stub(const std::string& url, Json response) {
  return {{"request", {{"method", "GET"}, {"url", url}}}, {"response", std::move(response)}};
}

TEST_F(Replay, PlaysFaultsThatWereWrittenByHand) {
  HarServer server({"--replay", har_fixture("faults.har")});
  const std::string api = "https://api.example";
  EXPECT_EQ(server.fetch(post(api + "/orders", "any body")).status, 503);
  EXPECT_EQ(server.fetch(post(api + "/orders", "")).header("content-type"), "application/json");

  const TimePoint start = Clock::now();
  EXPECT_EQ(server.fetch(get(api + "/slow")).status, 200);
  EXPECT_GE(Clock::now() - start, 300ms);

  const Fetched refused = server.fetch(get(api + "/down"));
  EXPECT_EQ(refused.kind, "connect");
  EXPECT_EQ(refused.sent, false);

  const Fetched cut = server.fetch(get(api + "/events").stream());
  EXPECT_EQ(cut.body, "data: 1\n\ndata: 2\n\n");
  EXPECT_EQ(cut.kind, "truncated");
}

TEST_F(Replay, ObeysTimeoutsAndCancel) {
  HarServer server({"--replay", har_fixture("faults.har"), "--replay-repeat"});
  const std::string hung = "https://api.example/hung";
  EXPECT_EQ(server.fetch(get(hung).with("timeoutMs", 20)).kind, "timeout");
  EXPECT_EQ(server.fetch(get(hung).with("idleTimeoutMs", 20)).kind, "timeout");
  const int id = server.client.start(get(hung));
  server.client.notify("$/cancel_request", {{"requestId", id}});
  EXPECT_EQ(server.client.result(id).code, -32800);
}

TEST_F(Replay, HoldsBackForAClientThatDoesNotRead) {
  const std::string body(4 * MiB, 'a');
  write_entries({stub("http://a.test/", {{"status", 200}, {"content", {{"text", body}}}})});
  // Four streams would pass this limit at once, if they were not paused.
  HarServer server({"--replay", file_, "--replay-repeat", "--max-memory", "16MiB"});
  for (const std::string id : {"a", "b", "c", "d"}) {
    server.client.start(get("http://a.test/").stream(id));
  }
  EXPECT_FALSE(server.exits_within(glance));
  for (const std::string id : {"a", "b", "c", "d"}) {
    const Fetched stream = server.client.collect(id);
    EXPECT_EQ(stream.error, "");
    EXPECT_TRUE(stream.body == body);
  }
}

TEST_F(Replay, KeepsTheRecordedTimesOnlyWhenAsked) {
  const auto write_piece_at = [&](int milliseconds) {
    write_entries(
        {stub("http://a.test/",
              {{"status", 200}, {"_pieces", {"a", {{"text", "b"}, {"time", milliseconds}}}}})});
  };
  write_piece_at(3'600'000);
  EXPECT_EQ(HarServer({"--replay", file_}).fetch(get("http://a.test/")).body, "ab");

  write_piece_at(200);
  HarServer server({"--replay", file_, "--replay-timing", "recorded"});
  const TimePoint start = Clock::now();
  EXPECT_EQ(server.fetch(get("http://a.test/")).body, "ab");
  EXPECT_GE(Clock::now() - start, 200ms);
}

TEST_F(Replay, ReportsMissesAndUnusedEntries) {
  write_entries({stub("http://a.test/used", {{"status", 200}}),
                 stub("http://a.test/list?page=1&token=a", {{"status", 200}})});
  HarServer server({"--replay", file_});
  const Fetched miss = server.fetch(get("http://a.test/list?page=2&token=private"));
  EXPECT_EQ(miss.code, -32603);
  EXPECT_EQ(miss.kind, "replay_miss");
  EXPECT_EQ(miss.sent, false);
  const std::string message =
      "no recorded answer for GET http://a.test/list: the nearest is entry 2 of " + file_ +
      " (GET http://a.test/list), but the query parameter `page` is \"2\" instead of \"1\"; the "
      "query parameter `token` differs";
  EXPECT_EQ(miss.error, "http/request failed: " + message);
  server.wait_for_error_text(message);
  EXPECT_EQ(server.fetch(get("http://a.test/used")).status, 200);
  EXPECT_THAT(server.fetch(get("http://a.test/used")).error, HasSubstr("--replay-repeat"));

  EXPECT_NE(server.leave_and_stop(), 0);
  EXPECT_THAT(server.errors(), HasSubstr(message));
  EXPECT_THAT(server.errors(), HasSubstr("unused entry 2 of"));
  EXPECT_THAT(server.errors(), HasSubstr("2 missed, 1 of 2 entries unused"));
  EXPECT_THAT(server.errors(), Not(HasSubstr("private")));
}

TEST_F(Replay, ListsOnlyTheFirstHundredUnusedEntries) {
  write_entries(std::vector<Json>(101, stub("http://a.test/", {{"status", 200}})));
  HarServer server({"--replay", file_});
  EXPECT_EQ(server.leave_and_stop(), 0);
  EXPECT_THAT(server.errors(), HasSubstr("unused entry 100 of"));
  EXPECT_THAT(server.errors(), Not(HasSubstr("unused entry 101 of")));
  EXPECT_THAT(server.errors(), HasSubstr("101 of 101 entries unused (the first 100"));
}

TEST_F(Replay, TakesFilesInOrderAndMatchesAsTheFlagsSay) {
  Json first = stub("https://api.example:1/orders?t=1", {{"status", 418}});
  first["request"]["method"] = "POST";
  first["request"]["postData"] = {{"text", R"({"at": 1})"}};
  write_entries({first});
  for (const Arguments& body_flag :
       {Arguments{"--match-ignore", "/at"}, Arguments{"--match", "Method, URL"}}) {
    HarServer server({"--replay", file_, "--replay", har_fixture("faults.har"), "--match-ignore",
                      "port", "--match-ignore", "query:t", body_flag[0], body_flag[1]});
    for (const int status : {418, 503, 200}) {
      EXPECT_EQ(server.fetch(post("https://api.example:2/orders?t=2", R"({"at": 2})")).status,
                status);
    }
  }
}

TEST_F(Replay, StillAppliesThePolicy) {
  HarServer server({"--replay", har_fixture("faults.har"), "--allow", "other.example"});
  EXPECT_EQ(server.fetch(post("https://api.example/orders", "")).kind, "denied");
}

TEST_F(Replay, StopsAtStartUpOnABadFileOrFlag) {
  write_entries({stub("http://a.test/", {{"status", "ok"}})});
  const std::string good = har_fixture("faults.har");
  const std::vector<std::pair<Arguments, std::string>> cases = {
      {{"--replay", file_}, file_ + ": entry 1: response.status must be a number"},
      {{"--replay", folder_.path("gone.har")}, "gone.har: No such file"},
      {{"--redact", "a"}, "need --record or --replay"},
      {{"--match", "url"}, "need --record or --replay"},
      {{"--match-ignore", "port"}, "need --record or --replay"},
      {{"--replay-timing", "instant"}, "need --record or --replay"},
      {{"--replay", good, "--match-mask", "a*"}, "it matches an empty text"},
      {{"--replay", good, "--match", "uri"}, "`uri` is not method, url, body or header:NAME"},
      {{"--replay", good, "--match-ignore", "id"}, "`id` is not port, query:NAME or a JSON"},
  };
  for (const auto& [arguments, cause] : cases) {
    EXPECT_TRUE(refuses_to_start(arguments, cause));
  }
}

// Playwright 1.66.1 exported this from Chromium 156.
TEST_F(Replay, PlaysAPlaywrightExport) {
  HarServer server({"--replay", har_fixture("playwright.har")});
  const std::string site = "http://127.0.0.1:38417";
  EXPECT_THAT(server.fetch(get(site)).body, HasSubstr("<title>Shop</title>"));
  EXPECT_THAT(server.fetch(get(site + "/pixel.png")).body, testing::StartsWith("\x89PNG"));
  const Fetched items =
      server.fetch(get(site + "/items?sort=name&page=2").with("decompress", false));
  EXPECT_EQ(items.body, R"({"items":["tea","café"]})");
  EXPECT_EQ(items.header("content-encoding"), std::nullopt);
  EXPECT_EQ(items.header("content-length"), std::to_string(items.body.size()));
  EXPECT_EQ(server.fetch(get(site + "/old")).body, "moved here");
  EXPECT_EQ(server.fetch(post(site + "/orders", R"({"count": 2, "item": "tea"})")).status, 201);
  EXPECT_THAT(server
                  .fetch(post(site + "/login", "user=a%20b&lang=%C3%A9")
                             .header("content-type", "application/x-www-form-urlencoded"))
                  .header_values("set-cookie"),
              testing::ElementsAre("a=1", "b=2"));
  const std::string form =
      "--x\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\nhello\r\n--x--\r\n";
  EXPECT_EQ(server
                .fetch(post(site + "/upload", form)
                           .header("content-type", "multipart/form-data; boundary=x"))
                .body,
            "stored");
  EXPECT_EQ(server.fetch(get(site + "/events").stream()).body, "data: 1\n\ndata: 2\n\n");
  EXPECT_THAT(server.fetch(get(site + "/broken")).error, HasSubstr("ERR_EMPTY_RESPONSE"));
  EXPECT_EQ(server.leave_and_stop(), 0);
  EXPECT_THAT(server.errors(), HasSubstr("0 missed, 1 of 11 entries unused"));
  EXPECT_THAT(server.errors(), HasSubstr("/socket)"));
}

// Every later release must play this file as it is. Never record it again.
TEST_F(Replay, PlaysARecordingOfFormatVersion1) {
  HarServer server({"--replay", har_fixture("version-1.har")});
  RpcClient& client = server.client;
  const std::string site = "http://127.0.0.1:38418";
  EXPECT_EQ(client.fetch(get(site + "/moved?key=any")).body, "héllo\n");
  EXPECT_EQ(client.fetch(post(site + "/binary", "\xFF\x01")).body, "\x01\xFE");
  EXPECT_EQ(client.fetch(get(site + "/raw")).body, "inside");
  const Fetched cut = client.fetch(get(site + "/cut").stream());
  EXPECT_EQ(cut.body, "abc");
  EXPECT_EQ(cut.kind, "truncated");
  EXPECT_EQ(client.fetch(get("http://127.0.0.1:38419/")).sent, false);
  EXPECT_THAT(client.fetch(get(site + "/huge")).error, HasSubstr("was not recorded"));

  client.start(get(site + "/open").stream("open"));
  EXPECT_EQ(client.next_delta("open").bytes, "first");
  client.start(get(site + "/call").stream("call"));
  EXPECT_EQ(client.next_delta("call").bytes, "question");
  EXPECT_EQ(client.fetch(post(site + "/answer", R"({"ok": true})")).status, 202);
  EXPECT_EQ(client.next_delta("call").bytes, "result");
  EXPECT_THROW(client.next_delta("call", glance), TimedOut);
  EXPECT_EQ(client.fetch(Params("DELETE", site + "/call")).status, 204);
  EXPECT_TRUE(client.next_delta("call").done);
  EXPECT_THROW(client.next_delta("open", glance), TimedOut);
}

}  // namespace
}  // namespace exec_server::test
