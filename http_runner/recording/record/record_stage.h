#pragma once

#include <list>
#include <map>

#include "http_runner/recording/record/recorder.h"
#include "http_runner/stage.h"
#include "net/event_loop.h"
#include "support/units.h"

namespace exec_server::recording {

struct RecordingLimits {
  std::size_t body = kMaxRecordedBody;
  std::size_t pieces = 100'000;      // of one body; the rest join the last
  std::size_t messages = 1'000'000;  // of one WebSocket
  std::size_t queue = 16 * kMiB;     // waiting for the disk; transfers are held back beyond it
};

// Passes everything on at once, and keeps a copy that it hands to the recorder when the hop ends.
class RecordStage final : public Stage {
 public:
  // Throws ConfigError.
  RecordStage(EventLoop& loop, Log& log, const RecordingOptions& options, Stage& next,
              const RecordingLimits& limits = {});

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

  // Once all transfers are gone. Returns whether everything is in the file.
  bool finish(bool has_all_else_gone_well = true) {
    return recorder_.finish(has_all_else_gone_well);
  }
  void discard() { recorder_.discard(); }

 private:
  class Capture;

  struct Origin {
    std::size_t captures = 0;
    std::uint64_t last_order = 0;
  };

  void release_held();

  Log& log_;
  Stage& next_;
  const RecordingLimits limits_;
  // For tasks that the recorder's thread posts, which can outlive this stage.
  const std::shared_ptr<RecordStage*> self_ = std::make_shared<RecordStage*>(this);
  Recorder recorder_;
  std::uint64_t last_order_;
  std::map<std::string, Origin> origins_;  // those with requests under way
  std::list<Capture*> held_;               // until the recorder has caught up
};

}  // namespace exec_server::recording
