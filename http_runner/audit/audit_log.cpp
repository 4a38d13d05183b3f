#include "http_runner/audit/audit_log.h"

#include <algorithm>

#include "support/clock.h"

namespace exec_server {
namespace {

// A lone line is written at once. Under load, this pause makes batches and saves wake-ups.
constexpr auto kBatchPause = std::chrono::milliseconds(10);
constexpr auto kRetryPause = std::chrono::milliseconds(200);
constexpr auto kLongestOutage = std::chrono::seconds(5);
constexpr auto kExitWait = std::chrono::seconds(2);

}  // namespace

AuditLog::AuditLog(const std::string& path, Log& log, bool notes_starts)
    : log_(log),
      notes_starts_(notes_starts),
      file_(path),
      worker_(kMaxQueuedBytes, [this](auto& lines) { write(lines); }) {
  if (path == "-") {
    throw ConfigError("--audit-log takes a path, not `-`; write /dev/stdout or /dev/stderr");
  }
  if (const auto error = file_.open()) throw ConfigError(error->message);
}

bool AuditLog::finish() {
  if (is_whole_) return *is_whole_;
  worker_.add("", 0);  // so that the last losses are noted in the file
  worker_.finish();
  const std::uint64_t lost = file_.unwritten_lines();
  if (lost > 0) log_.error("the audit log lost {} lines", lost);
  return is_whole_.emplace(lost + dropped_ == 0);
}

void AuditLog::append(std::string_view line) {
  if (worker_.try_add(std::string(line), line.size())) {
    ++queued_;
    return;
  }
  ++dropped_;
  if (++unreported_losses_ > 1) return;
  log_.error("the audit log is losing lines: {} are waiting to be written",
             format_size(kMaxQueuedBytes));
}

void AuditLog::reopen() {
  wants_reopen_ = true;
  worker_.add("", 0);
}

void AuditLog::write(std::deque<std::string>& lines) {
  taken_ += static_cast<std::uint64_t>(std::count_if(
      lines.begin(), lines.end(), [](const std::string& line) { return !line.empty(); }));
  if (const std::uint64_t lost = unreported_losses_.exchange(0); lost > 0) {
    log_.error("the audit log lost {} lines", lost);
    lines.push_back(fmt::format("{{\"time\":\"{}\",\"lost_lines\":{}}}\n",
                                format_timestamp(std::chrono::system_clock::now()), lost));
  }
  for (; !lines.empty(); lines.pop_front()) {
    file_.add(lines.front());
  }
  do {
    const bool is_healthy = try_writing();
    const bool is_done = file_.unwritten().empty();
    if (worker_.pause(!is_healthy ? kRetryPause : is_done ? kBatchPause : Duration::zero()))
      continue;
    if (!give_up_at_) give_up_at_ = Clock::now() + kExitWait;
    if (!is_healthy || Clock::now() > *give_up_at_) return;
  } while (!file_.unwritten().empty());
}

bool AuditLog::try_writing() {
  if (const auto error = wants_reopen_.exchange(false) ? file_.open() : std::nullopt) {
    log_.error("{}; the old one stays in use", error->message);
  }
  const auto error = file_.write();
  if (!error) {
    if (std::exchange(failing_since_, std::nullopt))
      log_.info("the audit log can be written again");
    return true;
  }
  if (!failing_since_) {
    log_.error("{}; its lines wait in memory", error->message);
    failing_since_ = Clock::now();
  }
  // Room may be made on a disk, but not in a device or a pipe without a reader.
  if (!file_.is_regular() || Clock::now() - *failing_since_ > kLongestOutage) count_overdue();
  return false;
}

void AuditLog::count_overdue() {
  const std::uint64_t written = taken_ - std::min(taken_, file_.unwritten_lines());
  const std::uint64_t queued = std::max<std::uint64_t>(queued_, taken_);
  overdue_ += queued - std::max(judged_, written);
  judged_ = queued;
}

}  // namespace exec_server
