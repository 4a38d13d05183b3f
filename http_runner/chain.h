#pragma once

#include "http_runner/audit/audit_log.h"
#include "http_runner/curl/curl_options.h"
#include "http_runner/curl/trust_store.h"
#include "http_runner/policy/policy_stage.h"
#include "http_runner/recording/options.h"
#include "http_runner/stage_stack.h"

namespace exec_server {

class CurlStage;
class SecretStage;
namespace recording {
class Deck;
class Tape;
}  // namespace recording

struct ChainOptions {
  std::shared_ptr<const policy::Policy> policy;
  AuditLog* audit_log;  // null for none
  const recording::RecordingOptions& recording;
  TrustStore trust;
  CurlOptions curl;
  bool audits_mcp = false;
  PolicyShare share;
};

// The stages that the options call for. One that is switched off is not in the chain.
class Chain {
 public:
  // Throws ConfigError.
  Chain(EventLoop& loop, Log& log, const ChainOptions& options);

  Stage& first() { return stages_.top(); }

  const std::shared_ptr<const policy::Policy>& policy() const { return policy_->policy(); }
  void set_policy(std::shared_ptr<const policy::Policy> policy) {
    policy_->set_policy(std::move(policy));
  }
  void set_trust(TrustStore trust);  // not if offline
  TrustStore trust() const;

  // One URL of each origin that the replayed files hold.
  std::vector<Url> replayed_origins() const;
  recording::Deck* deck() { return deck_; }  // null without cassettes

  void wait_for_secrets(TimePoint deadline);  // that are being fetched
  // Once all transfers are gone. `went_well` says whether all else did. Returns false if a replay
  // missed or a recording failed.
  bool finish(bool went_well);

 private:
  StageStack stages_;
  CurlStage* curl_ = nullptr;
  SecretStage* secrets_ = nullptr;
  recording::Tape* tape_ = nullptr;
  recording::Deck* deck_ = nullptr;
  PolicyStage* policy_ = nullptr;
};

}  // namespace exec_server
