#include "http_runner/policy/case.h"

#include "http_runner/policy/refusals.h"

namespace exec_server::policy {
namespace {

bool is_enforced(const std::optional<Refusal>& refusal) { return refusal && refusal->is_enforced; }

Verdict verdict_of(const Refusal& refusal) {
  return {refusal.is_enforced ? Decision::denied : Decision::would_deny, refusal.reason,
          refusal.cause.empty() ? refusal.reason : refusal.cause, refusal.allow_flag};
}

}  // namespace

Verdict Case::judge_request() {
  standing_ = policy_->judge(subject_);
  is_about_mcp_ = standing_.mcp.covering() != nullptr;
  if (standing_.allowed_by != nullptr) rule_ = standing_.allowed_by->label;
  return settle(standing_.refusal);
}

Verdict Case::refuse_secret(const SecretHeader& header) {
  return settle(unavailable_secret(subject_, header));
}

Verdict Case::judge_address(const IpAddress& address, AddressUse use) {
  // judge_request() has dealt with the address in the URL.
  if (address == subject_.address) return {};
  const auto refusal = policy_->judge_address(subject_, standing_, address);
  if (is_enforced(refusal)) {
    rule_against_address_ = refusal->rule;
    return verdict_of(*refusal);
  }
  if (use == AddressUse::send) address_in_use_ = address;
  return decision_ == Decision::allowed ? settle(refusal) : Verdict();
}

Verdict Case::judge_intent(Intent intent) {
  if (intent.doubt) return settle(refuse_unreadable(*intent.doubt));
  calls_ = std::move(intent.mcp_calls);
  if (!calls_.empty() && decision_ == Decision::allowed) {
    if (const Rule* rule = standing_.mcp.allowing(calls_[0])) rule_ = rule->label;
  }
  return settle(refuse_calls());
}

Verdict Case::judge_again(std::shared_ptr<const Policy> policy) {
  policy_ = std::move(policy);
  standing_ = policy_->judge(subject_);
  std::optional<Refusal> refusal = standing_.refusal;
  if (!is_enforced(refusal) && address_in_use_)
    refusal = policy_->judge_address(subject_, standing_, *address_in_use_);
  if (!is_enforced(refusal)) refusal = refuse_calls();
  if (const BodySource* upload = subject_.request.body.source();
      !refusal && upload != nullptr && !upload->has_ended() && !is_about_mcp_) {
    refusal = refuse_unreadable("its upload began before the rule was there");
  }
  return is_enforced(refusal) ? settle(refusal) : Verdict();
}

void Case::on_denied_below(bool has_secrets) {
  if (std::exchange(decision_, Decision::denied) == Decision::denied) return;
  rule_ = rule_against_address_.empty() && has_secrets ? "builtin:secret-unavailable"
                                                       : rule_against_address_;
}

bool Case::would_allow(const McpCall& call) const {
  const McpRules& rules = standing_.mcp;
  return rules.covering() == nullptr ||
         (rules.denying(call) == nullptr && rules.allowing(call) != nullptr);
}

std::optional<Refusal> Case::refuse_calls() const {
  const auto refused =
      std::ranges::find_if(calls_, [this](const McpCall& call) { return !would_allow(call); });
  if (refused == calls_.end()) return std::nullopt;
  return policy_->judge_mcp_call(subject_, standing_, *refused);
}

std::optional<Refusal> Case::refuse_unreadable(std::string_view cause) const {
  const Rule* rule = standing_.mcp.covering();
  if (rule == nullptr) return std::nullopt;
  Refusal refusal = unreadable_for_mcp(subject_, *rule, cause);
  refusal.is_enforced = is_enforcing();
  return refusal;
}

Verdict Case::settle(const std::optional<Refusal>& refusal) {
  if (!refusal) return {};
  Verdict verdict = verdict_of(*refusal);
  decision_ = verdict.decision;
  rule_ = refusal->rule;
  return verdict;
}

}  // namespace exec_server::policy
