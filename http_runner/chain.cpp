#include "http_runner/chain.h"

#include "http_runner/audit/audit_stage.h"
#include "http_runner/curl/curl_stage.h"
#include "http_runner/decode/decode_stage.h"
#include "http_runner/inspect/inspections.h"
#include "http_runner/recording/cassette/deck.h"
#include "http_runner/redirect/redirect_stage.h"
#include "http_runner/secrets/secret_stage.h"

namespace exec_server {

// From the network up, so a request meets these in the opposite order.
Chain::Chain(EventLoop& loop, Log& log, const ChainOptions& options) {
  const recording::RecordingOptions& tape = options.recording;
  recording::refuse_idle_flags(tape);
  if (!tape.is_offline()) {
    curl_ = stages_.add<CurlStage>(loop, options.trust, options.curl);
    stages_.add<DecodeStage>(loop, first());
    secrets_ = stages_.add<SecretStage>(
        loop, log, first(),
        SecretRefresher::Network{[this] { return trust(); }, options.audit_log});
  }
  const recording::MakeFront make_inspection =
      [&loop, audits_mcp = options.audits_mcp, audits = options.audit_log != nullptr](Stage& next) {
        return std::make_unique<Inspections>(loop, next, audits_mcp, audits);
      };
  Stage* network = tape.is_offline() ? nullptr : &first();
  if (tape.has_files()) tape_ = stages_.add<recording::Tape>(loop, log, tape, network);
  if (tape.cassette_folder.empty()) {
    stages_.push(make_inspection(first()));
  } else {
    // Inspecting takes time, and a hop belongs to the cassette that was in when it began.
    deck_ = stages_.add<recording::Deck>(loop, log, tape, network, make_inspection);
  }
  policy_ = stages_.add<PolicyStage>(loop, first(), options.policy, &log, options.share);
  if (options.audit_log != nullptr) stages_.add<AuditStage>(*options.audit_log, first());
  stages_.add<RedirectStage>(loop, log, first());
}

void Chain::set_trust(TrustStore trust) { curl_->set_trust(std::move(trust)); }

TrustStore Chain::trust() const { return curl_ != nullptr ? curl_->trust() : TrustStore(); }

std::vector<Url> Chain::replayed_origins() const {
  return tape_ != nullptr ? tape_->replayed_origins() : std::vector<Url>();
}

void Chain::wait_for_secrets(TimePoint deadline) {
  if (secrets_ != nullptr) secrets_->refresher().catch_up(deadline);
}

bool Chain::finish(bool went_well) {
  if (deck_ != nullptr) return deck_->finish(went_well);
  return tape_ == nullptr || tape_->finish(went_well);
}

}  // namespace exec_server
