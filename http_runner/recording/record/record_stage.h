#pragma once

#include <map>

#include "http_runner/recording/record/recorder.h"
#include "http_runner/stage.h"

namespace exec_server::recording {

// Passes everything on at once, and keeps a copy that it hands to the recorder when the hop ends.
class RecordStage final : public Stage {
 public:
  // Throws ConfigError.
  RecordStage(Log& log, const RecordingOptions& options, Stage& next,
              const RecordingLimits& limits = {});

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

  // Once all transfers are gone. Returns whether everything is in the file.
  bool finish() { return recorder_.finish(); }

 private:
  class Capture;

  struct Origin {
    std::size_t captures = 0;
    std::uint64_t last_order = 0;
  };

  Log& log_;
  Stage& next_;
  const RecordingLimits limits_;
  Recorder recorder_;
  std::uint64_t last_order_;
  std::map<std::string, Origin> origins_;  // those with requests under way
  std::size_t held_bytes_ = 0;
};

}  // namespace exec_server::recording
