#pragma once

#include "http_runner/recording/match/catalog.h"
#include "http_runner/recording/replay/message_matcher.h"
#include "http_runner/recording/replay/stand_in_guard.h"
#include "support/worker.h"

namespace exec_server::recording {

// The files of --replay. Throws ConfigError.
std::vector<Archive> load_replayed(const RecordingOptions& options, Log& log);

// Answers from recorded entries. A raw one stays raw, for a DecodeStage above to undo.
class ReplayStage final : public Stage {
 public:
  // Misses go to `recorder` if there is one, or else to `network`, or else fail.
  ReplayStage(Player player, std::vector<Archive> archives, const RecordingOptions& options,
              Stage* recorder = nullptr, Stage* network = nullptr);

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

  const std::vector<Answer>& answers() const { return catalog_.answers(); }

  // Once all transfers are gone: waits until each miss is logged. Returns whether there was none.
  bool settle();
  // Logs the misses and the unused entries. Returns whether the replay went as the options ask.
  bool finish();

 private:
  class Search;
  class LiveFetch;

  // Work whose cost grows with a body, so that it is not for the loop.
  struct Job {
    Entry asked;  // only its request
    std::shared_ptr<const policy::Policy> policy;
    bool is_miss = false;  // if not, it has yet to be looked up
    std::string cause;     // of the miss, if that is known
    std::weak_ptr<Search*> search;
  };

  std::unique_ptr<Transfer> look_up(const StageInput& input, Sink& sink);
  std::unique_ptr<Transfer> answer(const StageInput& input, Sink& sink,
                                   const Catalog::Lookup& lookup);
  std::unique_ptr<Transfer> fetch(Stage& next, const StageInput& input, Sink& sink,
                                  const std::string& session);
  std::unique_ptr<Transfer> miss(const StageInput& input, Sink& sink, std::string cause);
  std::unique_ptr<Transfer> hand_over(const StageInput& input, Sink& sink, Job job);
  void work_on(const Job& job);
  std::string note_miss(const Job& job, JsonReader& reader);

  Player player_;
  EventLoop::Poster post_;
  Catalog catalog_;
  JsonReader reader_{kMatchedJson};
  Stage* fallback_;
  Stage* network_;
  bool fails_on_unused_;
  StandInGuard stand_ins_;
  std::set<const Answer*> noted_;  // by that
  std::multiset<std::pair<std::string, std::string>>
      live_sessions_;  // host and session of each fetch
  std::size_t miss_count_ = 0;
  std::optional<MessageMatcher> matcher_;  // from the first WebSocket on
  Worker<Job> worker_;
};

}  // namespace exec_server::recording
