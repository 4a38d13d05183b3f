#pragma once

#include "http_runner/judge.h"
#include "http_runner/policy/policy.h"

namespace exec_server::policy {

// One hop before the policy. It is told what is known of the hop, bit by bit, and gives a verdict
// each time. It does no I/O.
class Case {
 public:
  Case(std::shared_ptr<const Policy> policy, Subject subject)
      : policy_(std::move(policy)), subject_(std::move(subject)) {}

  // One of these two comes first.
  Verdict judge_request();
  Verdict refuse_secret(const SecretHeader& header);

  // A denial is only for that address, since the name may have another that passes.
  Verdict judge_address(const IpAddress& address, AddressUse use);
  Verdict judge_intent(Intent intent);
  // All that has been judged so far, by other rules. What they would only report is let be.
  Verdict judge_again(std::shared_ptr<const Policy> policy);
  // The same for a hop that has been denied, and has waited instead of ending.
  Verdict reopen(std::shared_ptr<const Policy> policy);
  // A stage below has ended the hop as denied: for its last address, or else for a secret.
  void on_denied_below(bool has_secrets);

  bool cares_about(Topic topic) const { return topics_.at(static_cast<std::size_t>(topic)); }
  bool is_enforcing() const { return policy_->definition().mode == Mode::enforce; }
  bool lists_tool(std::string_view tool) const;
  ArgumentNeeds argument_needs(std::string_view tool) const;

  const Subject& subject() const { return subject_; }
  const std::vector<Act>& acts() const { return acts_; }
  // Of the hop as a whole, so far.
  Decision decision() const { return decision_; }
  const std::string& rule() const { return rule_; }
  const Remedy* remedy() const { return remedy_.get(); }  // of its denial, if that has one

 private:
  std::optional<Refusal> refuse_acts();
  std::optional<Refusal> refuse_unreadable(Topic topic, std::string_view cause) const;
  Verdict settle(const std::optional<Refusal>& refusal);

  std::shared_ptr<const Policy> policy_;
  Subject subject_;
  Standing standing_;
  // When it began, which is when its body could be read.
  std::array<bool, kTopics.size()> topics_{};
  bool has_begun_ = false;
  Decision decision_ = Decision::allowed;
  std::optional<IpAddress> address_in_use_;
  std::vector<Act> acts_;
  std::string rule_;
  std::string rule_against_address_;
  std::shared_ptr<const Remedy> remedy_;
};

}  // namespace exec_server::policy
