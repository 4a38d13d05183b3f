#include "http_runner/inspect/inspect_stage.h"

#include "http_runner/inspect/mcp/mcp_inspector.h"
#include "tests/unit/http_runner/stage_input.h"

namespace exec_server {
namespace {

constexpr std::string_view kToolCall = R"({"id":5,"method":"tools/call","params":{"name":"t"}})";

// The stage between a judge that takes its time, an origin and a caller.
struct Inspecting : testing::Test, Judge, Stage, Sink {
  struct OriginTransfer final : Transfer {
    explicit OriginTransfer(bool& flag) : is_paused(flag) {}
    void pause() override { is_paused = true; }
    void resume() override { is_paused = false; }
    void cancel(const Failure& /*reason*/) override {}
    bool& is_paused;
  };

  void post(std::string_view text) {
    request = {.method = "POST", .body = text};
    call.route.judge = this;
    transfer = stage.start(call.input(request), *this);
  }

  Verdict judge_address(const IpAddress& /*address*/, AddressUse /*use*/) override { return {}; }
  bool cares_about(Topic /*topic*/) const override { return cares; }
  void judge_intent(Intent asked, std::function<void(const Verdict&)> on_verdict) override {
    intent = std::move(asked);
    answer = std::move(on_verdict);
  }
  bool is_enforcing() const override { return true; }
  bool lists_tool(std::string_view /*tool*/) const override { return true; }
  ArgumentNeeds argument_needs(std::string_view /*tool*/) const override { return {}; }
  std::shared_ptr<void> cover_endpoint(const Url& /*url*/, SendEvent /*send*/) override {
    return {};
  }
  SendEvent stream_for_replies() const override { return {}; }

  std::unique_ptr<Transfer> start(const StageInput& /*input*/, Sink& /*sink*/) override {
    has_reached_origin = true;
    return std::make_unique<OriginTransfer>(is_origin_paused);
  }
  void on_head(ResponseHead head) override { outcome = std::to_string(head.status) + " "; }
  void on_data(std::string_view bytes) override { outcome += bytes; }
  void on_end(std::optional<Failure> failure) override {
    if (failure) outcome = std::string(to_string(failure->kind)) + ": " + failure->message;
    loop.stop();
  }

  const Verdict denial{Decision::denied, "no. Ask nicely", "no"};
  EventLoop loop;
  InspectStage stage{loop, *this, mcp::make_inspector(false)};
  TestCall call;
  Request request;
  bool cares = true;
  Intent intent;
  std::function<void(const Verdict&)> answer;
  bool has_reached_origin = false;
  bool is_origin_paused = false;
  std::string outcome;
  std::unique_ptr<Transfer> transfer;
};

TEST_F(Inspecting, HoldsARequestUntilTheVerdictAndRemembersAPause) {
  post(kToolCall);
  ASSERT_EQ(intent.acts.size(), 1);
  EXPECT_EQ(std::get<McpCall>(intent.acts[0]).tool, "t");
  EXPECT_EQ(call.report.mcp_tool, "t");
  transfer->pause();
  EXPECT_FALSE(has_reached_origin);
  answer({});
  EXPECT_TRUE(has_reached_origin);
  EXPECT_TRUE(is_origin_paused);
}

TEST_F(Inspecting, LetsThroughWhatIsOnlyReported) {
  post(kToolCall);
  answer({Decision::would_deny, "no"});
  EXPECT_TRUE(has_reached_origin);
}

TEST_F(Inspecting, DoesNotReadWhatTheJudgeDoesNotCareAbout) {
  cares = false;
  post(kToolCall);
  EXPECT_TRUE(has_reached_origin);
  EXPECT_FALSE(answer);
  EXPECT_EQ(call.report.mcp_tool, "");
}

TEST_F(Inspecting, RefusesInTheProtocolsWords) {
  post(kToolCall);
  answer(denial);
  loop.run();
  EXPECT_EQ(outcome,
            R"(200 {"jsonrpc":"2.0","id":5,"error":{"code":-32602,"message":"no. Ask nicely"}})");
  EXPECT_FALSE(has_reached_origin);
}

TEST_F(Inspecting, GivesABatchTheCauseWithoutTheAdvice) {
  post(R"([{"id":1,"method":"a"}])");
  answer(denial);
  loop.run();
  EXPECT_EQ(outcome, R"(200 [{"jsonrpc":"2.0","id":1,"error":{"code":-32600,"message":"no"}}])");
}

TEST_F(Inspecting, FailsTheCallWhereTheProtocolHasNoWords) {
  post("not JSON");
  EXPECT_TRUE(intent.doubt);
  answer(denial);
  loop.run();
  EXPECT_EQ(outcome, "denied: no. Ask nicely");
}

}  // namespace
}  // namespace exec_server
