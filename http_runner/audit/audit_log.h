#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

#include "http_runner/audit/audit_file.h"
#include "support/log.h"
#include "support/units.h"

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
  std::uint64_t lost_lines() const;

 private:
  void run();
  // Hands queued lines to the file once it has written the last. Returns whether to reopen it.
  bool take_work();
  // Returns whether the file took all it could without an error.
  bool write_batch();
  void report_unwritten();

  Log& log_;
  AuditFile file_;  // the thread's own, like the next
  bool is_failing_ = false;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  Buffer queue_;
  std::uint64_t lost_lines_ = 0;
  std::uint64_t unreported_losses_ = 0;
  bool is_idle_ = false;  // only then does a new line wake the thread
  bool wants_reopen_ = false;
  std::optional<TimePoint> stop_by_;

  std::thread thread_;
};

}  // namespace exec_server
