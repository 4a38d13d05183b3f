#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "http_runner/audit/audit_file.h"
#include "support/log.h"
#include "support/units.h"
#include "support/worker.h"

namespace exec_server {

// Queues lines for a thread that writes them in batches. While the disk is slow or full they
// wait; those that do not fit in the queue are counted, in the file and on stderr.
class AuditLog {
 public:
  static constexpr std::size_t kMaxQueuedBytes = 8 * kMiB;

  // Throws ConfigError.
  AuditLog(const std::string& path, Log& log);
  // Writes what is queued, or says how much it could not.
  ~AuditLog();

  // `line` ends in a newline. It never waits for the disk.
  void append(std::string_view line);
  // For rotation. Lines appended from now on go to the file that the path then names.
  void reopen();
  std::uint64_t lost_lines() const { return lost_lines_; }

 private:
  void write(std::deque<std::string>& lines);
  // Returns whether the file took all it could without an error.
  bool try_writing();

  Log& log_;
  AuditFile file_;  // the worker's own, like the next two
  bool is_failing_ = false;
  std::optional<TimePoint> give_up_at_;

  std::atomic<std::uint64_t> lost_lines_ = 0;
  std::atomic<std::uint64_t> unreported_losses_ = 0;
  std::atomic<bool> wants_reopen_ = false;
  Worker<std::string> worker_;
};

}  // namespace exec_server
