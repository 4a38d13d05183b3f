#pragma once

#include "http_runner/recording/match/catalog.h"
#include "http_runner/recording/replay/playback.h"

namespace exec_server::recording {

// The files of --replay. Throws ConfigError.
std::vector<Archive> load_replayed(const RecordingOptions& options, Log& log);

// Answers from recorded entries. A raw one stays raw, for a DecodeStage above to undo.
class ReplayStage final : public Stage {
 public:
  // Misses go to `fallback`, or fail if it is null.
  ReplayStage(Player player, std::vector<Archive> archives, const RecordingOptions& options,
              Stage* fallback);

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

  // Logs the misses and the unused entries. Returns whether there was no miss.
  bool finish();

 private:
  std::unique_ptr<Transfer> miss(const StageInput& input, Sink& sink, std::string_view cause);

  Player player_;
  Catalog catalog_;
  Stage* fallback_;
  std::size_t miss_count_ = 0;
  std::vector<std::string> first_misses_;
};

}  // namespace exec_server::recording
