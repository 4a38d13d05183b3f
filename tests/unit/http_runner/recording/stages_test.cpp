#include <latch>

#include "http_runner/recording/record/record_stage.h"
#include "http_runner/recording/replay/replay_stage.h"
#include "http_runner/relay.h"
#include "tests/common/bytes.h"
#include "tests/common/temp_dir.h"
#include "tests/unit/http_runner/recording/samples.h"
#include "tests/unit/http_runner/stage_input.h"

namespace exec_server::recording {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

// A client of a stage, which notes what it hears.
struct Caller final : Sink {
  Caller(Stage& stage, const std::string& url, const std::string& method = "GET",
         std::string_view body = {}, Headers headers = {})
      : entry(entry_for(method, url, body, std::move(headers))),
        transfer(stage.start(call.input(entry.request), *this)) {}

  void on_head(ResponseHead response) override {
    head = std::move(response);
    note(std::to_string(head.status));
  }
  void on_data(std::string_view bytes) override { note(std::string(bytes)); }
  void on_end(std::optional<Failure> failure) override {
    note(failure ? std::string(to_string(failure->kind)) : "end");
  }
  void note(std::string event) {
    events.push_back(std::move(event));
    if (after_event) after_event();
  }

  ResponseHead head;
  std::vector<std::string> events;
  std::function<void()> after_event;
  Entry entry;
  TestCall call;
  std::unique_ptr<Transfer> transfer;
};

class HarReplayStage : public testing::Test {
 protected:
  ReplayStage stage_of(const std::string& entries, Duration silence = 1h) {
    return {Player{loop_, log_, Timing::instant, silence}, only(archive_of(entries)), {}, nullptr};
  }

  // Runs the loop until all that is due at once has happened.
  void settle() {
    int turns = 0;
    Deferred count(loop_, [&] { ++turns < 100 ? count.schedule() : loop_.stop(); });
    count.schedule();
    loop_.run();
  }

  EventLoop loop_;
  Log log_{LogLevel::off};
};

TEST_F(HarReplayStage, KeepsThePiecesAndObeysPauseAndCancel) {
  ReplayStage stage = stage_of(answering(R"({"status": 200, "_pieces": ["a", "", "b", "c"]})"));
  Caller caller(stage, "http://a.test/");
  caller.after_event = [&] { caller.transfer->pause(); };
  settle();
  EXPECT_THAT(caller.events, ElementsAre("200"));
  caller.transfer->resume();
  settle();
  EXPECT_THAT(caller.events, ElementsAre("200", "a"));
  caller.after_event = [&] { caller.transfer->cancel({}); };
  caller.transfer->resume();
  settle();
  EXPECT_THAT(caller.events, ElementsAre("200", "a", "b"));
}

TEST_F(HarReplayStage, LeavesOutTheBodyOnlyForHeadInUpperCaseAsALiveFetchDoes) {
  for (const std::string method : {"HEAD", "head"}) {
    ReplayStage stage = stage_of(R"({"request": {"method": "HEAD", "url": "http://a.test/"},
                                     "response": {"status": 200, "content": {"text": "abc"}}})");
    const Caller caller(stage, "http://a.test/", method);
    settle();
    EXPECT_EQ(std::count(caller.events.begin(), caller.events.end(), "abc"), method == "head");
  }
}

TEST_F(HarReplayStage, HoldsAPieceAndTheEndForRequestsToTheSameOrigin) {
  const std::string ok = R"({"status": 202})";
  ReplayStage stage = stage_of(
      answering(R"({"status": 200, "_pieces": ["a", {"text": "b", "after": 4}], "_endAfter": 5})") +
      "," + answering(ok, "/2") + "," + answering(ok, ":81/3") + "," + answering(ok, "/4") + "," +
      answering(ok, "/5"));
  const Caller stream(stage, "http://a.test/");
  const auto events_after = [&](const std::string& path) {
    const Caller other(stage, "http://a.test" + path);
    settle();
    return stream.events;
  };
  EXPECT_THAT(events_after("/4"), ElementsAre("200", "a"));
  EXPECT_THAT(events_after("/2"), ElementsAre("200", "a", "b"));
  EXPECT_THAT(events_after("/5"), ElementsAre("200", "a", "b", "end"));
}

TEST_F(HarReplayStage, GoesOnWaitingAfterItsWarning) {
  ReplayStage stage =
      stage_of(answering(R"({"status": 200, "_pieces": [{"text": "a", "after": 2}]})") + "," +
                   answering(R"({"status": 202})", "/2"),
               1ms);
  const Caller caller(stage, "http://a.test/");
  settle();
  Timer later(loop_, [&] { loop_.stop(); });
  later.start(5ms);
  loop_.run();
  EXPECT_THAT(caller.events, ElementsAre("200"));
  const Caller awaited(stage, "http://a.test/2");
  settle();
  EXPECT_THAT(caller.events, ElementsAre("200", "a", "end"));
}

TEST_F(HarReplayStage, GivesUpOnARequestThatOnlyItsTimeSpeaksFor) {
  const std::string entries =
      answering(R"({"status": 200, "_pieces": ["a", {"text": "b", "after": 2}]})") +
      R"(, {"request": {"method": "POST", "url": "http://a.test/2"}, "response": {"status": 202}})";
  Archive recorded = archive_of(entries);
  recorded.is_by_hand = false;
  ReplayStage stage(Player{loop_, log_, Timing::instant, 20ms}, only(std::move(recorded)), {},
                    nullptr);
  const TimePoint start = Clock::now();
  Caller caller(stage, "http://a.test/");
  caller.after_event = [&] {
    if (caller.events.back() == "end") loop_.stop();
  };
  loop_.run();
  EXPECT_THAT(caller.events, ElementsAre("200", "a", "b", "end"));
  EXPECT_GE(Clock::now() - start, 20ms);
}

TEST_F(HarReplayStage, ServesATrueContentLength) {
  const std::string length = R"({"name": "Content-Length", "value": "9"})";
  const std::string coding = R"({"name": "Content-Encoding", "value": "br"})";
  const auto served = [&](const std::string& status, const std::string& headers,
                          const std::string& more) {
    ReplayStage stage =
        stage_of(answering(R"({"status": )" + status + R"(, "headers": [)" + headers +
                           R"(], "content": {"text": "abc")" + more + "}"));
    const Caller caller(stage, "http://a.test/", "GET", "", {{"if-none-match", "a"}});
    settle();
    return caller.head.headers;
  };
  EXPECT_EQ(served("200", length + "," + coding, "}"), (Headers{{"content-length", "3"}}));
  EXPECT_EQ(served("200", length + "," + coding, R"(, "_raw": true})"),
            (Headers{{"content-length", "3"}, {"content-encoding", "br"}}));
  EXPECT_EQ(served("200", length, R"(}, "_failure": "truncated")"),
            (Headers{{"content-length", "9"}}));
  EXPECT_EQ(served("304", length, "}"), (Headers{{"content-length", "9"}}));
  EXPECT_EQ(served("304", length + "," + coding, "}"), Headers());
  EXPECT_EQ(served("204", length, "}"), Headers());
}

// The test plays the origin, through the sinks that this stage was given.
class HarRecordStage : public testing::Test, public Stage {
 protected:
  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override {
    sinks_.push_back(&sink);
    return fail_soon(idle_loop_, input.call, sink, {});
  }

  void answer(const std::vector<std::string>& pieces) {
    sinks_.back()->on_head({200, {}});
    for (const std::string& piece : pieces) {
      sinks_.back()->on_data(piece);
    }
    sinks_.back()->on_end(std::nullopt);
  }

  std::vector<Entry> recorded() const { return load_archive(options_.record_path).entries; }

  EventLoop idle_loop_;
  Log log_{LogLevel::off};
  test::TempDir folder_;
  RecordingOptions options_{.record_path = folder_.path("a.har")};
  std::vector<Sink*> sinks_;
};

TEST_F(HarRecordStage, MarksOnlyABodyOverTheLimit) {
  RecordStage stage(idle_loop_, log_, options_, *this, {.body = 4});
  const Caller fitting(stage, "http://a.test/", "POST", "1234");
  answer({"ab", "cd"});
  const Caller large(stage, "http://a.test/", "POST", "12345");
  answer({"ab", "cde", "f"});
  EXPECT_THAT(large.events, ElementsAre("200", "ab", "cde", "f", "end"));
  EXPECT_TRUE(stage.finish());
  const std::vector<Entry> entries = recorded();
  EXPECT_EQ(entries.at(0).body.view(), "abcd");
  EXPECT_EQ(entries.at(0).request.body.bytes(), "1234");
  EXPECT_THAT(entries.at(1).not_recorded, HasSubstr("limit of 4"));
  EXPECT_TRUE(entries.at(1).has_any_request_body);
}

TEST_F(HarRecordStage, JoinsThePiecesBeyondTheLimit) {
  RecordStage stage(idle_loop_, log_, options_, *this, {.pieces = 2});
  const Caller caller(stage, "http://a.test/");
  answer({"a", "b", "c", "d"});
  EXPECT_TRUE(stage.finish());
  EXPECT_EQ(recorded().at(0).pieces.at(1).size, 3);
}

TEST_F(HarRecordStage, LosesNothingOfBodiesThatAreSpooledInTurns) {
  RecordStage stage(idle_loop_, log_, options_, *this);
  const std::string upload = test::noise(300 * kKiB);
  const Caller first(stage, "http://a.test/", "POST", upload);
  const Caller second(stage, "http://a.test/");
  std::array<std::string, 2> bodies;
  for (char round = 0; round < 14; ++round) {
    const std::size_t which = round % 2 == 0 ? 0 : 1;
    if (round < 2) sinks_[which]->on_head({200, {}});
    const std::string piece(100 * kKiB, static_cast<char>('a' + round));
    sinks_[which]->on_data(piece);
    bodies[which] += piece;
  }
  sinks_[1]->on_end(std::nullopt);
  sinks_[0]->on_end(std::nullopt);
  EXPECT_TRUE(stage.finish());
  const std::vector<Entry> entries = recorded();
  EXPECT_TRUE(entries.at(0).request.body.bytes() == upload);
  EXPECT_TRUE(entries.at(0).body.view() == bodies[0]);
  EXPECT_TRUE(entries.at(1).body.view() == bodies[1]);
}

TEST_F(HarRecordStage, HoldsBackWhileTheRecorderIsBehind) {
  struct Origin final : Stage {
    struct Valve final : Transfer {
      explicit Valve(Origin& owner) : origin(owner) {}
      void pause() override { origin.is_paused = true; }
      void resume() override { origin.is_paused = false; }
      void cancel(const Failure& /*reason*/) override {}
      Origin& origin;
    };
    std::unique_ptr<Transfer> start(const StageInput& /*input*/, Sink& sink) override {
      sinks.push_back(&sink);
      return std::make_unique<Valve>(*this);
    }
    std::vector<Sink*> sinks;
    bool is_paused = false;
  } origin;
  // The recorder warns of a body that it cannot search, and is stuck there until the gate opens.
  std::latch gate(1);
  Log log([&](LogLevel, std::string_view, std::string_view) { gate.wait(); });
  RecordStage stage(idle_loop_, log, options_, origin, {.queue = 1});
  const Caller first(stage, "http://a.test/");
  const Caller unsearchable(stage, "http://a.test/", "GET", "",
                            {{"authorization", "Bearer tulips"}});
  origin.sinks[1]->on_head({200, {{"content-encoding", "unknown"}}});
  origin.sinks[1]->on_data("x");
  origin.sinks[1]->on_end(std::nullopt);

  origin.sinks[0]->on_head({200, {}});
  EXPECT_FALSE(origin.is_paused);
  origin.sinks[0]->on_data(std::string(kMiB, 'a'));
  EXPECT_TRUE(origin.is_paused);
  const Caller last(stage, "http://a.test/");
  EXPECT_EQ(origin.sinks.size(), 2);

  gate.count_down();
  Deferred watch(idle_loop_,
                 [&] { origin.sinks.size() == 3 ? idle_loop_.stop() : watch.schedule(); });
  watch.schedule();
  idle_loop_.run();
  EXPECT_FALSE(origin.is_paused);
  origin.sinks[0]->on_end(std::nullopt);
  EXPECT_TRUE(stage.finish());
  const std::vector<Entry> entries = recorded();
  EXPECT_THAT(entries.at(1).not_recorded, HasSubstr("cannot be decoded"));
  EXPECT_EQ(entries.at(0).body.size(), kMiB);
}

TEST_F(HarRecordStage, WaitsOnlyForRequestsToTheSameOrigin) {
  RecordStage stage(idle_loop_, log_, options_, *this);
  const Caller stream(stage, "http://a.test/");
  sinks_[0]->on_head({200, {}});
  for (const std::string url : {"http://b.test/", "http://a.test/"}) {
    const Caller other(stage, url);
    sinks_[0]->on_data("x");
  }
  sinks_[0]->on_end(std::nullopt);
  EXPECT_TRUE(stage.finish());
  const std::vector<Entry> entries = recorded();
  EXPECT_EQ(entries.at(0).pieces.at(0).due.after, 0);
  EXPECT_EQ(entries.at(0).pieces.at(1).due.after, 3);
  EXPECT_EQ(entries.at(0).end_due.after, 0);
}

}  // namespace
}  // namespace exec_server::recording
