#pragma once

#include <memory>

#include "http_runner/recording/options.h"
#include "http_runner/stage.h"
#include "net/event_loop.h"
#include "support/log.h"

namespace exec_server::recording {

class RecordStage;
class ReplayStage;

// Records, replays, or replays and records the misses, as the options say.
class HarStage final : public Stage {
 public:
  // `next` is null when the options are offline. Throws ConfigError.
  HarStage(EventLoop& loop, Log& log, const RecordingOptions& options, Stage* next);
  ~HarStage() override;

  std::unique_ptr<Transfer> start(const Request& request, Hop& hop, Sink& sink) override;

  // For the exit, once all transfers are gone: completes the recording, and logs the misses and
  // the unused entries. Returns false after a miss or a failure to record.
  bool finish();

 private:
  std::unique_ptr<RecordStage> record_;
  std::unique_ptr<ReplayStage> replay_;
  std::unique_ptr<Stage> decode_;
  Stage* first_;
};

}  // namespace exec_server::recording
