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
  for (const Topic topic : kTopics) {
    topics_.at(static_cast<std::size_t>(topic)) = standing_.body.covering(topic) != nullptr;
  }
  has_begun_ = !is_enforced(standing_.refusal);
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
    remedy_ = refusal->remedy;
    return verdict_of(*refusal);
  }
  if (use == AddressUse::send) address_in_use_ = address;
  remedy_ = nullptr;
  return decision_ == Decision::allowed ? settle(refusal) : Verdict();
}

Verdict Case::judge_intent(Intent intent) {
  if (intent.doubt) return settle(refuse_unreadable(intent.topic, *intent.doubt));
  std::erase_if(acts_, [&](const Act& act) { return topic_of(act) == intent.topic; });
  std::ranges::move(intent.acts, std::back_inserter(acts_));
  return settle(refuse_acts());
}

Verdict Case::reopen(std::shared_ptr<const Policy> policy) {
  policy_ = std::move(policy);
  decision_ = Decision::allowed;
  remedy_ = nullptr;
  rule_against_address_.clear();
  if (!has_begun_ || acts_.empty()) return judge_request();
  standing_ = policy_->judge(subject_);
  return settle(standing_.refusal ? standing_.refusal : refuse_acts());
}

Verdict Case::judge_again(std::shared_ptr<const Policy> policy) {
  policy_ = std::move(policy);
  standing_ = policy_->judge(subject_);
  std::optional<Refusal> refusal = standing_.refusal;
  if (!is_enforced(refusal) && address_in_use_)
    refusal = policy_->judge_address(subject_, standing_, *address_in_use_);
  if (!is_enforced(refusal)) refusal = policy_->judge_acts(subject_, standing_, acts_);
  const BodySource* upload = subject_.request.body.source();
  for (const Topic topic : kTopics) {
    if (!refusal && upload != nullptr && !upload->has_ended() && !cares_about(topic))
      refusal = refuse_unreadable(topic, "its upload began before the rule was there");
  }
  return is_enforced(refusal) ? settle(refusal) : Verdict();
}

void Case::on_denied_below(bool has_secrets) {
  if (std::exchange(decision_, Decision::denied) == Decision::denied) return;
  rule_ = rule_against_address_.empty() && has_secrets ? "builtin:secret-unavailable"
                                                       : rule_against_address_;
}

bool Case::lists_tool(std::string_view tool) const {
  const BodyRules& rules = standing_.body;
  return rules.covering(Topic::mcp) == nullptr ||
         (!rules.denies_tool(tool) &&
          (policy_->definition().asks_about_rest || rules.offers_tool(tool)));
}

ArgumentNeeds Case::argument_needs(std::string_view tool) const {
  return {standing_.body.judged_arguments(tool), policy_->definition().may_ask()};
}

std::optional<Refusal> Case::refuse_acts() {
  if (!acts_.empty() && decision_ == Decision::allowed) {
    if (const Rule* rule = standing_.body.allowing(acts_.front())) rule_ = rule->label;
  }
  return policy_->judge_acts(subject_, standing_, acts_);
}

std::optional<Refusal> Case::refuse_unreadable(Topic topic, std::string_view cause) const {
  const Rule* rule = standing_.body.covering(topic);
  if (rule == nullptr) return std::nullopt;
  Refusal refusal = unreadable_body(subject_, *rule, cause);
  refusal.is_enforced = is_enforcing();
  return refusal;
}

Verdict Case::settle(const std::optional<Refusal>& refusal) {
  if (!refusal) return {};
  Verdict verdict = verdict_of(*refusal);
  decision_ = verdict.decision;
  rule_ = refusal->rule;
  remedy_ = refusal->is_enforced ? refusal->remedy : nullptr;
  return verdict;
}

}  // namespace exec_server::policy
