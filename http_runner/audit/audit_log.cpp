#include "http_runner/audit/audit_log.h"

#include "support/clock.h"
#include "support/process.h"

namespace exec_server {
namespace {

// A lone line is written at once. Under load, this pause makes batches and saves wake-ups.
constexpr auto kBatchPause = std::chrono::milliseconds(10);
constexpr auto kRetryPause = std::chrono::milliseconds(200);
constexpr auto kExitWait = std::chrono::seconds(2);

std::uint64_t count_lines(std::string_view text) {
  return static_cast<std::uint64_t>(std::count(text.begin(), text.end(), '\n'));
}

}  // namespace

AuditLog::AuditLog(const std::string& path, Log& log) : log_(log), file_(path) {
  if (path == "-") {
    throw ConfigError("--audit-log takes a path, not `-`; write /dev/stdout or /dev/stderr");
  }
  if (const auto error = file_.open()) throw ConfigError(error->message);
  thread_ = start_thread([this] { run(); });
}

AuditLog::~AuditLog() {
  {
    const std::lock_guard lock(mutex_);
    stop_by_ = Clock::now() + kExitWait;
  }
  wake_.notify_one();
  thread_.join();
  report_unwritten();
}

void AuditLog::append(std::string_view line) {
  std::unique_lock lock(mutex_);
  if (queue_.size() + line.size() > kMaxQueuedBytes) {
    ++lost_lines_;
    if (++unreported_losses_ == 1) {
      log_.error("the audit log is losing lines: {} are waiting to be written",
                 format_size(kMaxQueuedBytes));
    }
    return;
  }
  queue_.append(line);
  if (!std::exchange(is_idle_, false)) return;
  lock.unlock();
  wake_.notify_one();
}

void AuditLog::reopen() {
  const std::lock_guard lock(mutex_);
  wants_reopen_ = true;
  wake_.notify_one();
}

std::uint64_t AuditLog::lost_lines() const {
  const std::lock_guard lock(mutex_);
  return lost_lines_;
}

void AuditLog::run() {
  while (true) {
    if (take_work()) {
      if (const auto error = file_.open()) {
        log_.error("{}; the old one stays in use", error->message);
      }
    }
    const bool is_healthy = write_batch();
    const bool has_written_batch = file_.unwritten().empty();

    std::unique_lock lock(mutex_);
    if (stop_by_) {
      if (!is_healthy || (has_written_batch && queue_.empty()) || Clock::now() > *stop_by_) return;
    } else if (!is_healthy || has_written_batch) {
      wake_.wait_for(lock, is_healthy ? kBatchPause : kRetryPause,
                     [this] { return stop_by_ || wants_reopen_; });
    }
  }
}

bool AuditLog::take_work() {
  std::unique_lock lock(mutex_);
  if (file_.unwritten().empty()) {
    is_idle_ = true;
    wake_.wait(lock, [this] { return !queue_.empty() || wants_reopen_ || stop_by_; });
    is_idle_ = false;
    if (const std::uint64_t lost = std::exchange(unreported_losses_, 0); lost > 0) {
      log_.error("the audit log lost {} lines", lost);
      queue_.append(fmt::format("{{\"time\":\"{}\",\"lost_lines\":{}}}\n",
                                format_timestamp(std::chrono::system_clock::now()), lost));
    }
    file_.take(queue_);
  }
  return std::exchange(wants_reopen_, false);
}

bool AuditLog::write_batch() {
  const auto error = file_.write();
  if (error && !is_failing_) log_.error("{}; its lines wait in memory", error->message);
  if (!error && is_failing_) log_.info("the audit log can be written again");
  is_failing_ = error.has_value();
  return !is_failing_;
}

void AuditLog::report_unwritten() {
  const std::uint64_t lost =
      unreported_losses_ + count_lines(file_.unwritten()) + count_lines(queue_.view());
  if (lost > 0) log_.error("the audit log lost {} lines", lost);
}

}  // namespace exec_server
