#pragma once

#include <memory>
#include <vector>

#include "exec_server/options.h"
#include "http_runner/audit/audit_log.h"
#include "http_runner/curl/curl_stage.h"
#include "http_runner/policy/policy_stage.h"
#include "http_runner/recording/har_stage.h"

namespace exec_server {

// The chain of stages that the options call for. One that is switched off is not in it.
class Pipeline {
 public:
  // Throws ConfigError.
  Pipeline(EventLoop& loop, Log& log, const ServerOptions& options,
           std::shared_ptr<const policy::Policy> policy, std::size_t descriptors);
  ~Pipeline();

  Stage& first() { return *stages_.back(); }

  void set_policy(std::shared_ptr<const policy::Policy> policy);
  void set_trust(TrustStore trust);
  void reopen_audit_log();
  std::uint64_t lost_audit_lines() const { return audit_log_ ? audit_log_->lost_lines() : 0; }

  // Once all transfers are gone. Returns false if a replay missed or a recording failed.
  bool finish() { return har_ == nullptr || har_->finish(); }

 private:
  template <typename T, typename... Args>
  T* add(Args&&... arguments);

  std::unique_ptr<AuditLog> audit_log_;
  std::vector<std::unique_ptr<Stage>> stages_;  // from the network up
  CurlStage* curl_ = nullptr;
  recording::HarStage* har_ = nullptr;
  PolicyStage* policy_ = nullptr;
};

}  // namespace exec_server
