#include "http_runner/audit/audit_log.h"

#include "support/clock.h"

namespace exec_server {
namespace {

// A lone line is written at once. Under load, this pause makes batches and saves wake-ups.
constexpr auto kBatchPause = std::chrono::milliseconds(10);
constexpr auto kRetryPause = std::chrono::milliseconds(200);
constexpr auto kExitWait = std::chrono::seconds(2);

}  // namespace

AuditLog::AuditLog(const std::string& path, Log& log)
    : log_(log), file_(path), worker_(kMaxQueuedBytes, [this](auto& lines) { write(lines); }) {
  if (path == "-") {
    throw ConfigError("--audit-log takes a path, not `-`; write /dev/stdout or /dev/stderr");
  }
  if (const auto error = file_.open()) throw ConfigError(error->message);
}

AuditLog::~AuditLog() {
  worker_.add("", 0);  // so that the last losses are noted in the file
  worker_.finish();
  const std::string_view rest = file_.unwritten();
  const auto lost = std::count(rest.begin(), rest.end(), '\n');
  if (lost > 0) log_.error("the audit log lost {} lines", lost);
}

void AuditLog::append(std::string_view line) {
  if (worker_.try_add(std::string(line), line.size())) return;
  ++lost_lines_;
  if (++unreported_losses_ > 1) return;
  log_.error("the audit log is losing lines: {} are waiting to be written",
             format_size(kMaxQueuedBytes));
}

void AuditLog::reopen() {
  wants_reopen_ = true;
  worker_.add("", 0);
}

void AuditLog::write(std::deque<std::string>& lines) {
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
  if (error && !is_failing_) log_.error("{}; its lines wait in memory", error->message);
  if (!error && is_failing_) log_.info("the audit log can be written again");
  is_failing_ = error.has_value();
  return !is_failing_;
}

}  // namespace exec_server
