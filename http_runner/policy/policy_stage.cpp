#include "http_runner/policy/policy_stage.h"

#include "http_runner/policy/refusals.h"
#include "http_runner/relay.h"
#include "support/log.h"
#include "support/rare.h"

namespace exec_server {
namespace {

Failure denial_of(const policy::Refusal& refusal) {
  return {.kind = ErrorKind::denied, .message = refusal.reason, .allow_flag = refusal.allow_flag};
}

}  // namespace

class PolicyStage::Judged final : public Relay, AddressGuard, McpGuard {
 public:
  Judged(PolicyStage& stage, const StageInput& input, Sink& sink)
      : Relay(sink),
        stage_(stage),
        policy_(stage.policy_),
        route_{policy_, this, policy_->proxy_for(input.request.url)},
        report_(input.report),
        subject_(input.request, input.call.client),
        call_(input.call),
        position_(stage.hops_.insert(stage.hops_.end(), this)) {}

  ~Judged() override {
    inner_.reset();
    stage_.hops_.erase(position_);
  }

  void begin(const StageInput& input) {
    if (const auto refusal = choose_secrets()) return deny(*refusal, true);
    verdict_ = policy_->judge(subject_);
    if (verdict_.refusal && verdict_.refusal->is_enforced) return deny(*verdict_.refusal);
    record(verdict_.refusal);
    if (verdict_.mcp.covering() != nullptr) route_.mcp_guard = this;
    inner_ = stage_.next_.start(input.with(route_), *this);
  }

  void judge_again() {
    if (has_ended_ || is_cancelled_) return;
    policy_ = stage_.policy_;
    verdict_ = policy_->judge(subject_);
    const auto is_enforced = [](const auto& refusal) { return refusal && refusal->is_enforced; };
    std::optional<policy::Refusal> refusal = verdict_.refusal;
    // Until the request is sent, its address will be judged anyway.
    if (!is_enforced(refusal) && address_ && report_.was_sent) {
      refusal = policy_->judge_address(subject_, verdict_, *address_);
    }
    if (!is_enforced(refusal)) refusal = judge_calls();
    if (const BodySource* upload = subject_.request.body.source();
        !refusal && upload != nullptr && !upload->has_ended() && route_.mcp_guard == nullptr) {
      refusal = judge_unreadable("its upload began before the rule was there");
    }
    if (refusal && refusal->is_enforced) deny(*refusal);
  }

  void on_head(ResponseHead head) override {
    // A denied hop has a head, with status 200, if an MCP call was refused. Only we may say so.
    // With another status, the header is that of a bridge which is the origin.
    if (head.status == 200) remove_header(head.headers, kErrorKindHeader);
    if (report_.decision == Decision::denied) head.headers.push_back({kErrorKindHeader, "denied"});
    sink_.on_head(std::move(head));
  }

  void on_end(std::optional<Failure> failure) override {
    has_ended_ = true;
    // One refused address does not deny the hop, since the name may have another that passes.
    if (failure && failure->kind == ErrorKind::denied) {
      report_.decision = Decision::denied;
      report_.rule = refusing_rule_.empty() && !route_.secrets.empty()
                         ? "builtin:secret-unavailable"
                         : refusing_rule_;
    }
    sink_.on_end(std::move(failure));
  }

 private:
  std::optional<Failure> refuse(const IpAddress& address) override {
    // judge() has dealt with the address in the URL.
    if (address == subject_.address) return std::nullopt;
    const auto refusal = policy_->judge_address(subject_, verdict_, address);
    if (refusal && refusal->is_enforced) {
      refusing_rule_ = refusal->rule;
      return denial_of(*refusal);
    }
    address_ = address;
    if (refusal && report_.decision == Decision::allowed) record(refusal);
    return std::nullopt;
  }

  std::optional<std::string> refuse_calls(std::vector<McpCall> calls) override {
    calls_ = std::move(calls);
    const auto refusal = judge_calls();
    if (!refusal && !calls_.empty() && report_.decision == Decision::allowed) {
      if (const policy::Rule* rule = verdict_.mcp.allowing(calls_[0])) report_.rule = rule->label;
    }
    return enforce(refusal);
  }

  std::optional<std::string> refuse_unreadable(std::string_view cause) override {
    return enforce(judge_unreadable(cause));
  }

  bool filters_tools() const override {
    return policy_->definition().mode == policy::Mode::enforce;
  }

  bool may_call(std::string_view tool) const override {
    const McpCall call{"tools/call", std::string(tool)};
    const policy::McpRules& rules = verdict_.mcp;
    return rules.covering() == nullptr ||
           (rules.denying(call) == nullptr && rules.allowing(call) != nullptr);
  }

  std::optional<policy::Refusal> judge_calls() const {
    if (verdict_.mcp.covering() == nullptr) return std::nullopt;
    for (const McpCall& call : calls_) {
      if (auto refusal = policy_->judge_mcp_call(subject_, verdict_, call)) return refusal;
    }
    return std::nullopt;
  }

  std::optional<policy::Refusal> judge_unreadable(std::string_view cause) const {
    const policy::Rule* rule = verdict_.mcp.covering();
    if (rule == nullptr) return std::nullopt;
    policy::Refusal refusal = policy::unreadable_for_mcp(subject_, *rule, cause);
    refusal.is_enforced = filters_tools();
    return refusal;
  }

  // For a refusal that the stage below will deliver.
  std::optional<std::string> enforce(const std::optional<policy::Refusal>& refusal) {
    if (!refusal) return std::nullopt;
    record(refusal);
    if (!refusal->is_enforced) return std::nullopt;
    has_ended_ = true;
    refusing_rule_ = refusal->rule;
    return refusal->reason;
  }

  std::optional<policy::Refusal> choose_secrets() {
    const Request& request = subject_.request;
    if (!policy_->has_secrets() && request.secret_headers.empty()) return std::nullopt;
    policy::SecretChoice choice = policy_->choose_secrets(subject_);
    route_.secrets = std::move(choice.uses);
    if (choice.refused == nullptr || request.is_redirect) return std::nullopt;
    return policy::unavailable_secret(subject_, *choice.refused);
  }

  void deny(const policy::Refusal& refusal, bool is_invalid_params = false) {
    has_ended_ = true;
    record(refusal);
    Failure denial = denial_of(refusal);
    denial.is_invalid_params = is_invalid_params;
    fail(stage_.loop_, call_, denial);
  }

  void record(const std::optional<policy::Refusal>& refusal) {
    if (!refusal) {
      if (verdict_.allowed_by != nullptr) report_.rule = verdict_.allowed_by->label;
      return;
    }
    report_.decision = refusal->is_enforced ? Decision::denied : Decision::would_deny;
    report_.rule = refusal->rule;
    if (!refusal->is_enforced && stage_.log_ != nullptr) {
      stage_.log_->warn("{}", policy::describe_unenforced(*refusal));
    }
  }

  PolicyStage& stage_;
  std::shared_ptr<const policy::Policy> policy_;  // the latest; the route keeps the first
  Route route_;
  HopReport& report_;
  policy::Subject subject_;
  policy::Verdict verdict_;
  std::optional<IpAddress> address_;  // the last that passed, which is the one in use
  std::vector<McpCall> calls_;
  std::string refusing_rule_;
  bool has_ended_ = false;
  const CallContext& call_;
  std::list<Judged*>::iterator position_;
};

void PolicyStage::set_policy(std::shared_ptr<const policy::Policy> policy) {
  policy_ = std::move(policy);
  for (Judged* hop : hops_) {
    hop->judge_again();
  }
}

std::unique_ptr<Transfer> PolicyStage::start(const StageInput& input, Sink& sink) {
  auto transfer = std::make_unique<Judged>(*this, input, sink);
  transfer->begin(input);
  return transfer;
}

}  // namespace exec_server
