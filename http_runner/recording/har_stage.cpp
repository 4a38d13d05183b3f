#include "http_runner/recording/har_stage.h"

#include "http_runner/decode/decode_stage.h"
#include "http_runner/recording/record/record_stage.h"
#include "http_runner/recording/replay/replay_stage.h"

namespace exec_server::recording {

HarStage::HarStage(EventLoop& loop, Log& log, const RecordingOptions& options, Stage* next)
    : first_(next) {
  refuse_idle_flags(options);
  // Recording comes first, so that one file can be given to both flags before it exists.
  if (!options.record_path.empty()) {
    record_ = std::make_unique<RecordStage>(log, options, *next);
    first_ = record_.get();
  }
  if (options.replay_paths.empty()) return;
  std::vector<Archive> archives;
  for (const std::string& path : options.replay_paths) {
    archives.push_back(load_archive(path));
    if (archives.back().is_torn) {
      log.warn("{} was cut off; ignoring what follows its last whole entry", path);
    }
  }
  replay_ =
      std::make_unique<ReplayStage>(Player{loop, log, options.timing.value_or(Timing::instant)},
                                    std::move(archives), options, record_.get());
  decode_ = std::make_unique<DecodeStage>(loop, *replay_);
  first_ = decode_.get();
}

HarStage::~HarStage() = default;

std::unique_ptr<Transfer> HarStage::start(const Request& request, Hop& hop, Sink& sink) {
  return first_->start(request, hop, sink);
}

bool HarStage::finish() {
  const bool is_recorded = !record_ || record_->finish();
  const bool is_replayed = !replay_ || replay_->finish();
  return is_recorded && is_replayed;
}

}  // namespace exec_server::recording
