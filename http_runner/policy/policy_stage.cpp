#include "http_runner/policy/policy_stage.h"

#include "http_runner/policy/case.h"
#include "http_runner/policy/refusals.h"
#include "http_runner/relay.h"
#include "support/log.h"

namespace exec_server {

// Carries out the verdicts of a hop's case.
class PolicyStage::Hop final : public Relay, Judge {
 public:
  Hop(PolicyStage& stage, const StageInput& input, Sink& sink)
      : Relay(sink),
        stage_(stage),
        route_{stage.policy_, this, stage.policy_->proxy_for(input.request.url)},
        call_(input.call),
        report_(input.report),
        case_(stage.policy_, input.request, input.call.client),
        position_(stage.hops_.insert(stage.hops_.end(), this)) {}

  ~Hop() override {
    inner_.reset();
    stage_.hops_.erase(position_);
  }

  void begin(const StageInput& input) {
    policy::SecretChoice secrets = route_.policy->choose_secrets(case_.subject());
    if (secrets.refused != nullptr && !input.request.is_redirect) {
      Failure denial = noted(case_.refuse_secret(*secrets.refused)).denial().value();
      denial.is_invalid_params = true;
      return fail(stage_.loop_, call_, denial);
    }
    route_.secrets = std::move(secrets.uses);
    if (const auto denial = noted(case_.judge_request()).denial())
      return fail(stage_.loop_, call_, *denial);
    start_inner(stage_.next_, input.with(route_));
  }

  void judge_again() {
    if (has_ended_ || is_cancelled_ || case_.decision() == Decision::denied) return;
    if (const auto denial = noted(case_.judge_again(stage_.policy_)).denial())
      fail(stage_.loop_, call_, *denial);
  }

  void on_head(ResponseHead head) override {
    // A denied hop has a head, with status 200, if an inspector refused it. Only we may say so.
    // With another status, the header is that of a bridge which is the origin.
    if (head.status == 200) remove_header(head.headers, kErrorKindHeader);
    if (case_.decision() == Decision::denied) head.headers.push_back({kErrorKindHeader, "denied"});
    sink_.on_head(std::move(head));
  }

  void on_end(std::optional<Failure> failure) override {
    has_ended_ = true;
    if (failure && failure->kind == ErrorKind::denied) {
      case_.on_denied_below(!route_.secrets.empty());
      noted({});
    }
    sink_.on_end(std::move(failure));
  }

 private:
  Verdict judge_address(const IpAddress& address, AddressUse use) override {
    return noted(case_.judge_address(address, use));
  }
  bool cares_about(Topic topic) const override { return case_.cares_about(topic); }
  void judge_intent(Intent intent, std::function<void(const Verdict&)> on_verdict) override {
    on_verdict(noted(case_.judge_intent(std::move(intent))));
  }
  bool is_enforcing() const override { return case_.is_enforcing(); }
  bool would_allow(const McpCall& call) const override { return case_.would_allow(call); }

  Verdict noted(Verdict verdict) {
    report_.decision = case_.decision();
    report_.rule = case_.rule();
    if (verdict.decision == Decision::would_deny && stage_.log_ != nullptr)
      stage_.log_->warn("{}", policy::describe_unenforced(verdict.reason));
    return verdict;
  }

  PolicyStage& stage_;
  Route route_;  // it keeps the policy that the hop began under
  const CallContext& call_;
  HopReport& report_;
  policy::Case case_;
  bool has_ended_ = false;
  std::list<Hop*>::iterator position_;
};

void PolicyStage::set_policy(std::shared_ptr<const policy::Policy> policy) {
  policy_ = std::move(policy);
  for (Hop* hop : hops_) {
    hop->judge_again();
  }
}

std::unique_ptr<Transfer> PolicyStage::start(const StageInput& input, Sink& sink) {
  auto hop = std::make_unique<Hop>(*this, input, sink);
  hop->begin(input);
  return hop;
}

}  // namespace exec_server
