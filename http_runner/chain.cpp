#include "http_runner/chain.h"

#include "http_runner/audit/audit_stage.h"
#include "http_runner/curl/curl_stage.h"
#include "http_runner/decode/decode_stage.h"
#include "http_runner/inspect/inspect_stage.h"
#include "http_runner/inspect/mcp/mcp_inspector.h"
#include "http_runner/recording/conversation/mcp/live_sessions.h"
#include "http_runner/recording/record/record_stage.h"
#include "http_runner/recording/replay/replay_stage.h"
#include "http_runner/redirect/redirect_stage.h"
#include "http_runner/secrets/secret_stage.h"

namespace exec_server {

template <typename T, typename... Args>
T* Chain::add(Args&&... arguments) {
  stages_.push_back(std::make_unique<T>(std::forward<Args>(arguments)...));
  return static_cast<T*>(stages_.back().get());
}

// From the network up, so a request meets these in the opposite order.
Chain::Chain(EventLoop& loop, Log& log, const ChainOptions& options) {
  const recording::RecordingOptions& tape = options.recording;
  recording::refuse_idle_flags(tape);
  if (!tape.is_offline()) {
    curl_ = add<CurlStage>(loop, options.trust, options.curl);
    add<DecodeStage>(loop, first());
    add<SecretStage>(loop, log, first());
  }
  recording::LiveSessions* network = nullptr;
  if (!tape.is_offline() && !tape.replay_paths.empty())
    network = add<recording::LiveSessions>(loop, log, first());
  // Before replay, so that one file can be given to both flags before it exists.
  if (!tape.record_path.empty()) record_ = add<recording::RecordStage>(loop, log, tape, first());
  if (!tape.replay_paths.empty()) {
    const recording::Player player{loop, log, tape.timing.value_or(recording::Timing::instant)};
    replay_ = add<recording::ReplayStage>(player, recording::load_replayed(tape, log), tape,
                                          record_, network);
    if (network != nullptr) network->add_recorded(replay_->answers());
    add<DecodeStage>(loop, first());
  }
  add<InspectStage>(loop, first(), mcp::make_inspector(options.audits_mcp));
  policy_ = add<PolicyStage>(loop, first(), options.policy, &log);
  if (options.audit_log != nullptr) add<AuditStage>(*options.audit_log, first());
  add<RedirectStage>(loop, log, first());
}

Chain::~Chain() {
  while (!stages_.empty()) {
    stages_.pop_back();
  }
}

void Chain::set_trust(TrustStore trust) { curl_->set_trust(std::move(trust)); }

TrustStore Chain::trust() const { return curl_ != nullptr ? curl_->trust() : TrustStore(); }

std::vector<Url> Chain::replayed_origins() const {
  std::vector<Url> urls;
  if (replay_ == nullptr) return urls;
  std::set<std::string> seen;
  for (const recording::Answer& answer : replay_->answers()) {
    const Url& url = answer.entry->request.url;
    if (seen.insert(url.origin()).second) urls.push_back(url);
  }
  return urls;
}

bool Chain::finish(bool went_well) {
  const bool is_replayed = replay_ == nullptr || replay_->finish();
  const bool is_recorded = record_ == nullptr || record_->finish(is_replayed && went_well);
  return is_recorded && is_replayed;
}

}  // namespace exec_server
