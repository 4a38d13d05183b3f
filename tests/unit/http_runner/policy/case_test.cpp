#include "http_runner/policy/case.h"

#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

constexpr std::string_view kToolRules = R"(
  allow = [{ name = "reads", hosts = "a.test", mcp_tools = "get" },
           { name = "writes", hosts = "a.test", mcp_tools = "set" }]
)";

std::shared_ptr<const Policy> shared_policy(std::string_view text) {
  return std::make_shared<const Policy>(policy_of(text));
}

Intent calling(const std::string& tool) { return {.acts = {McpCall{"tools/call", tool}}}; }

struct Judging : testing::Test {
  Case begun_under(std::string_view policy) const {
    Case begun(shared_policy(policy), Subject(request));
    begun.judge_request();
    return begun;
  }

  const ClientRequest request = request_to("https://a.test/", "POST");
};

TEST_F(Judging, ADenialNamesTheFlagThatWouldLiftIt) {
  Case denied(shared_policy("allow.hosts = 'b.test'"), Subject(request));
  EXPECT_EQ(denied.judge_request().denial().value().allow_flag, "--allow a.test");
  EXPECT_EQ(denied.decision(), Decision::denied);
}

TEST_F(Judging, ARefusedAddressDeniesTheHopOnlyIfNoOtherPasses) {
  Case hop = begun_under("allow = { name = 'all', hosts = 'a.test' }");
  EXPECT_TRUE(hop.judge_address(ip("10.0.0.1"), AddressUse::dial).denial());
  EXPECT_EQ(hop.decision(), Decision::allowed);
  EXPECT_EQ(hop.rule(), "all");
  hop.on_denied_below(true);
  EXPECT_EQ(hop.decision(), Decision::denied);
  EXPECT_EQ(hop.rule(), "builtin:private-address");
}

TEST_F(Judging, ReportModeTellsOfAnAddressOnce) {
  Case hop = begun_under("mode = 'report'\nallow.hosts = 'a.test'");
  EXPECT_EQ(hop.judge_address(ip("10.0.0.1"), AddressUse::dial).decision, Decision::would_deny);
  EXPECT_EQ(hop.judge_address(ip("10.0.0.1"), AddressUse::send).decision, Decision::allowed);
  EXPECT_EQ(hop.decision(), Decision::would_deny);
}

TEST_F(Judging, NewRulesReachAnAddressOnlyOnceItIsInUse) {
  const auto strict = shared_policy("allow.hosts = 'a.test'");
  for (const AddressUse use : {AddressUse::dial, AddressUse::send}) {
    Case hop = begun_under("allow = { hosts = 'a.test', private = true }");
    EXPECT_FALSE(hop.judge_address(ip("10.0.0.1"), use).denial());
    EXPECT_EQ(hop.judge_again(strict).denial().has_value(), use == AddressUse::send);
  }
}

TEST_F(Judging, TheRuleOfAHopIsTheOneThatAllowsItsCall) {
  Case hop = begun_under(kToolRules);
  EXPECT_TRUE(hop.cares_about(Topic::mcp));
  EXPECT_FALSE(hop.judge_intent(calling("set")).denial());
  EXPECT_EQ(hop.rule(), "writes");
  EXPECT_FALSE(begun_under("allow.hosts = 'a.test'").cares_about(Topic::mcp));
}

TEST_F(Judging, ADeniedCallHasACauseAndThenAdvice) {
  for (const Intent& intent : {calling("x. y"), Intent{.doubt = "it is noise"}}) {
    const Verdict verdict = begun_under(kToolRules).judge_intent(intent);
    EXPECT_EQ(verdict.decision, Decision::denied);
    EXPECT_THAT(verdict.cause, HasSubstr("rule `reads`"));
    EXPECT_THAT(verdict.reason, testing::StartsWith(verdict.cause + ". "));
  }
}

TEST_F(Judging, NewRulesReachACallThatIsUnderWay) {
  Case hop = begun_under(kToolRules);
  hop.judge_intent(calling("set"));
  EXPECT_FALSE(hop.judge_again(shared_policy(kToolRules)).denial());
  EXPECT_TRUE(
      hop.judge_again(shared_policy("allow = { hosts = 'a.test', mcp_tools = 'get' }")).denial());
}

}  // namespace
}  // namespace exec_server::policy
