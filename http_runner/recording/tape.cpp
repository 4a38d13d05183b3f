#include "http_runner/recording/tape.h"

#include "http_runner/decode/decode_stage.h"
#include "http_runner/recording/conversation/mcp/live_sessions.h"
#include "http_runner/recording/record/record_stage.h"
#include "http_runner/recording/replay/replay_stage.h"

namespace exec_server::recording {

Tape::Tape(EventLoop& loop, Log& log, const RecordingOptions& options, Stage* network) {
  LiveSessions* sessions = nullptr;
  if (!options.is_offline() && !options.replay_paths.empty())
    network = sessions = stages_.add<LiveSessions>(loop, log, *network);
  // Before replay, so that one file can be given to both flags before it exists.
  if (!options.record_path.empty())
    record_ = stages_.add<RecordStage>(loop, log, options, *network);
  if (options.replay_paths.empty()) return;
  const Player player{loop, log, options.timing.value_or(Timing::instant)};
  replay_ =
      stages_.add<ReplayStage>(player, load_replayed(options, log), options, record_, sessions);
  if (sessions != nullptr) sessions->add_recorded(replay_->answers());
  stages_.add<DecodeStage>(loop, *replay_);
}

std::vector<Url> Tape::replayed_origins() const {
  std::vector<Url> urls;
  if (replay_ == nullptr) return urls;
  std::set<std::string> seen;
  for (const Answer& answer : replay_->answers()) {
    const Url& url = answer.entry->request.url;
    if (seen.insert(url.origin()).second) urls.push_back(url);
  }
  return urls;
}

std::vector<std::string> Tape::describe_unused() const {
  std::vector<std::string> entries;
  if (replay_ == nullptr) return entries;
  for (const Answer& answer : replay_->answers()) {
    if (!answer.is_used || answer.has_messages_left) entries.push_back(answer.describe_unused());
  }
  return entries;
}

bool Tape::settle() { return replay_ == nullptr || replay_->settle(); }

bool Tape::finish(bool went_well) {
  const bool is_replayed = replay_ == nullptr || replay_->finish();
  const bool is_recorded = record_ == nullptr || record_->finish(is_replayed && went_well);
  return is_recorded && is_replayed;
}

void Tape::discard() {
  settle();
  if (record_ != nullptr) record_->discard();
}

}  // namespace exec_server::recording
