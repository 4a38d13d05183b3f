#include "exec_server/pipeline.h"

#include "http_runner/audit/audit_stage.h"
#include "http_runner/decode/decode_stage.h"
#include "http_runner/redirect/redirect_stage.h"
#include "http_runner/secrets/secret_stage.h"

namespace exec_server {

template <typename T, typename... Args>
T* Pipeline::add(Args&&... arguments) {
  stages_.push_back(std::make_unique<T>(std::forward<Args>(arguments)...));
  return static_cast<T*>(stages_.back().get());
}

Pipeline::Pipeline(EventLoop& loop, Log& log, const ServerOptions& options,
                   std::shared_ptr<const policy::Policy> policy, std::size_t descriptors) {
  if (!options.recording.is_offline()) {
    // Large reads may then hold an eighth of the memory at worst.
    const CurlOptions curl{options.uses_http2,
                           std::min<std::size_t>(options.limits.max_memory / (8 * kMiB), 128),
                           descriptors};
    curl_ = add<CurlStage>(loop, load_trust_store(options.ca_files), curl);
    add<DecodeStage>(loop, first());
    // A reload can bring secrets, but only from a file.
    if (!options.policy.file.empty()) add<SecretStage>(loop, first());
  }
  if (options.recording.is_enabled()) {
    har_ = add<recording::HarStage>(loop, log, options.recording,
                                    stages_.empty() ? nullptr : &first());
  }
  policy_ = add<PolicyStage>(loop, first(), std::move(policy), &log);
  if (!options.audit_log.empty()) {
    audit_log_ = std::make_unique<AuditLog>(options.audit_log, log);
    add<AuditStage>(*audit_log_, first());
  }
  add<RedirectStage>(loop, first());
}

Pipeline::~Pipeline() {
  while (!stages_.empty()) {
    stages_.pop_back();
  }
}

void Pipeline::set_policy(std::shared_ptr<const policy::Policy> policy) {
  policy_->set_policy(std::move(policy));
}

void Pipeline::set_trust(TrustStore trust) {
  if (curl_ != nullptr) curl_->set_trust(std::move(trust));
}

void Pipeline::reopen_audit_log() {
  if (audit_log_) audit_log_->reopen();
}

}  // namespace exec_server
