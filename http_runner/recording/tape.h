#pragma once

#include "http_runner/recording/options.h"
#include "http_runner/stage_stack.h"
#include "net/event_loop.h"
#include "support/log.h"

namespace exec_server::recording {

class RecordStage;
class ReplayStage;

// The stages that record and replay, as one set of options calls for them.
class Tape final : public Stage {
 public:
  // `network` is null if the options are offline. Throws ConfigError.
  Tape(EventLoop& loop, Log& log, const RecordingOptions& options, Stage* network);

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override {
    return stages_.top().start(input, sink);
  }

  // One URL of each origin that the replayed files hold.
  std::vector<Url> replayed_origins() const;
  // The entries that have answered no request.
  std::vector<std::string> describe_unused() const;

  // The rest is for when all transfers are gone. This returns whether no request has missed.
  bool settle();
  // `went_well` says whether all else did. Returns false if a replay missed or a recording failed.
  bool finish(bool went_well);
  void discard();  // in place of finish(), for options that need confirmation

 private:
  StageStack stages_;
  RecordStage* record_ = nullptr;
  ReplayStage* replay_ = nullptr;
};

}  // namespace exec_server::recording
