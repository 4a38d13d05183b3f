#include "http_runner/fetch.h"

#include <gmock/gmock.h>

#include "support/units.h"
#include "tests/common/preload/clock.h"
#include "tests/unit/http_runner/stage_input.h"

namespace exec_server {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// The test plays the stage below the fetch, and is its listener.
struct FetchTest : testing::Test, Stage, Fetch::Listener {
  struct Below final : Transfer {
    explicit Below(FetchTest& owner) : test(owner) {}
    void pause() override { test.is_origin_paused = true; }
    void resume() override { test.is_origin_paused = false; }
    void cancel(const Failure& /*reason*/) override { test.is_origin_cancelled = true; }
    FetchTest& test;
  };

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override {
    if (is_out_of_memory) throw std::bad_alloc();
    origin = &sink;
    report = &input.report;
    context = &input.call;
    return std::make_unique<Below>(*this);
  }
  void on_head(const ResponseHead& /*head*/) override {}
  void on_data(std::string_view /*bytes*/) override {}
  void on_end() override { ++ends; }
  bool can_complete() const override { return has_credit; }

  void begin(const FetchDeadlines& deadlines = {}) {
    fetch.emplace(loop, Request{.method = "GET", .url = *parse_url("http://a.test/")}, call.context,
                  deadlines, *this);
    fetch->start(*this);
  }

  // The fetch's failure once `time` has passed, or nothing.
  std::string after(Duration time) {
    *test::clock_lead += time.count();
    Timer stop(loop, [this] { loop.stop(); });
    stop.start(Duration::zero());
    loop.run();
    return fetch->failure() ? fetch->failure()->message : "";
  }

  EventLoop loop;
  TestCall call;
  Sink* origin = nullptr;
  HopReport* report = nullptr;
  const CallContext* context = nullptr;
  bool is_origin_paused = false;
  bool is_origin_cancelled = false;
  bool is_out_of_memory = false;
  bool has_credit = true;
  int ends = 0;
  std::optional<Fetch> fetch;
};

TEST_F(FetchTest, TheEarlierOfTimeoutAndCapEndsIt) {
  begin({.timeout_ms = 7'200'000, .cap = 1h});
  EXPECT_EQ(after(59min), "");
  EXPECT_THAT(after(1min), HasSubstr("3600s (--max-request-time), connecting to a.test"));
  EXPECT_TRUE(is_origin_cancelled);

  begin({.timeout_ms = 60'000, .cap = 1h});
  report->was_sent = true;
  EXPECT_THAT(after(1min), HasSubstr("(timeoutMs), waiting for the response of a.test"));
}

TEST_F(FetchTest, SilenceCountsFromTheLastByteAndNotWhilePaused) {
  begin({.idle_timeout_ms = 600'000});
  EXPECT_EQ(after(9min), "");
  origin->on_head({200});
  EXPECT_EQ(after(9min), "");
  fetch->set_paused(true);
  EXPECT_TRUE(is_origin_paused);
  EXPECT_EQ(after(1h), "");
  fetch->set_paused(false);
  EXPECT_EQ(after(9min), "");
  EXPECT_THAT(after(1min), HasSubstr("of silence (idleTimeoutMs), in the body from a.test"));
}

TEST_F(FetchTest, AWholeResponseTimesOutOnlyIfItWaitsForCredit) {
  for (const bool credit : {true, false}) {
    has_credit = credit;
    begin({.timeout_ms = 60'000});
    origin->on_end(std::nullopt);
    EXPECT_EQ(after(1min).empty(), credit);
  }
}

TEST_F(FetchTest, GivesBackItsDescriptorAtTheEndAndItsMemoryWhenDestroyed) {
  begin();
  fetch->hold(kMiB);
  EXPECT_EQ(call.descriptors.used(), 1);
  origin->on_end(std::nullopt);
  EXPECT_EQ(call.descriptors.used(), 0);
  EXPECT_GT(call.memory.used(), kMiB);
  fetch.reset();
  EXPECT_EQ(call.memory.used(), 0);
}

TEST_F(FetchTest, AnExceptionInAStageEndsItAlone) {
  begin();
  context->guarded([] { throw std::bad_alloc(); })();
  EXPECT_THAT(after(0s), HasSubstr("out of memory"));
  EXPECT_TRUE(is_origin_cancelled);

  is_out_of_memory = true;
  begin();
  EXPECT_THAT(after(0s), HasSubstr("out of memory"));
  EXPECT_EQ(ends, 2);
}

}  // namespace
}  // namespace exec_server
