#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "http_runner/audit/audit_file.h"
#include "support/log.h"
#include "support/units.h"
#include "support/worker.h"

namespace exec_server {

struct AuditOptions {
  std::string path;
  bool notes_starts = false;
  bool notes_mcp = false;
};

// Queues lines for a thread that writes them in batches. While the disk is slow or full they
// wait; those that do not fit in the queue are counted, in the file and on stderr.
class AuditLog {
 public:
  static constexpr std::size_t kMaxQueuedBytes = 8 * kMiB;

  // Throws ConfigError.
  AuditLog(const std::string& path, Log& log, bool notes_starts = false);
  ~AuditLog() { finish(); }

  // `line` ends in a newline. It never waits for the disk.
  void append(std::string_view line);
  // For the two lines of a hop to find each other by. Zero unless a start gets a line.
  std::uint64_t number_hop() { return notes_starts_ ? ++hops_ : 0; }
  // For rotation. Lines appended from now on go to the file that the path then names.
  void reopen();
  // Those that were dropped, and those that are overdue, which may yet be written.
  std::uint64_t lost_lines() const { return dropped_ + overdue_; }
  // Writes what is queued, or says how much it could not. Returns whether every line is in the
  // file.
  bool finish();

 private:
  void write(std::deque<std::string>& lines);
  // Returns whether the file took all it could without an error.
  bool try_writing();
  void count_overdue();

  Log& log_;
  bool notes_starts_;
  std::atomic<std::uint64_t> hops_ = 0;
  AuditFile file_;  // the worker's own, like the next four
  std::optional<TimePoint> failing_since_;
  std::optional<TimePoint> give_up_at_;
  std::uint64_t taken_ = 0;   // lines given to the file
  std::uint64_t judged_ = 0;  // the first so many are written, or counted as overdue

  std::atomic<std::uint64_t> queued_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;
  std::atomic<std::uint64_t> overdue_ = 0;
  std::atomic<std::uint64_t> unreported_losses_ = 0;
  std::atomic<bool> wants_reopen_ = false;
  std::optional<bool> is_whole_;
  Worker<std::string> worker_;
};

}  // namespace exec_server
