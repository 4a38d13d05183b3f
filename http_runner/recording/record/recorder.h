#pragma once

#include <atomic>
#include <memory>

#include "http_runner/recording/format/archive_file.h"
#include "http_runner/recording/format/entry.h"
#include "http_runner/recording/options.h"
#include "support/units.h"
#include "support/worker.h"

namespace exec_server::policy {
class Policy;
}

namespace exec_server::recording {

struct RecordingLimits {
  std::size_t body = 64 * kMiB;
  std::size_t pieces = 100'000;     // of one body; the rest join the last
  std::size_t memory = 512 * kMiB;  // for bodies under way, and as much for the queue to the disk
};

// Redacts finished entries and writes them, on a thread of its own.
class Recorder {
 public:
  // Throws ConfigError.
  Recorder(Log& log, const RecordingOptions& options, std::size_t max_queued_bytes);

  std::uint64_t last_order() const { return file_.last_order(); }

  // Never waits for the disk: an entry that does not fit in the queue is reported as lost.
  void add(Entry entry, std::shared_ptr<const policy::Policy> policy);

  // Logs that `count` entries are missing or incomplete, and makes finish() fail.
  void report_loss(std::size_t count, std::string_view cause);

  // Writes what is queued. Returns whether everything is in the file.
  bool finish();

 private:
  struct Job {
    Entry entry;
    std::shared_ptr<const policy::Policy> policy;
  };

  void write(std::deque<Job>& jobs);

  Log& log_;
  const std::string path_;
  const std::vector<std::string> redacted_names_;
  const std::size_t max_queued_bytes_;
  ArchiveFile file_;

  std::atomic<std::size_t> losses_ = 0;

  Worker<Job> worker_;
};

}  // namespace exec_server::recording
