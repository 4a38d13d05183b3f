#include "http_runner/recording/record/recorder.h"

#include "http_runner/policy/policy.h"
#include "http_runner/recording/format/entry_writer.h"
#include "http_runner/recording/record/redaction.h"

namespace exec_server::recording {
namespace {

std::size_t memory_of(const Entry& entry) {
  return sizeof entry + entry.request.memory_size() + memory_size(entry.head.headers) +
         entry.body.size() + entry.pieces.size() * sizeof(Piece);
}

}  // namespace

Recorder::Recorder(Log& log, const RecordingOptions& options, std::size_t max_queued_bytes)
    : log_(log),
      path_(options.record_path),
      redacted_names_(options.redacted_names),
      max_queued_bytes_(max_queued_bytes),
      file_(path_, log),
      worker_(
          max_queued_bytes,
          [this](auto& jobs) {
            while (!jobs.empty()) {
              write(jobs);
            }
          },
          [this](const std::optional<Error>& exception) {
            if (exception) report_loss(1, exception->message);
          }) {}

void Recorder::add(Entry entry, std::shared_ptr<const policy::Policy> policy) {
  const std::size_t size = memory_of(entry);
  if (worker_.try_add({std::move(entry), std::move(policy)}, size)) return;
  report_loss(1, fmt::format("more than the limit of {} is waiting for the disk",
                             format_size(max_queued_bytes_)));
}

void Recorder::report_loss(std::size_t count, std::string_view cause) {
  losses_ += count;
  log_.error("recording failed for {} {}: {}", count, count == 1 ? "request" : "requests", cause);
}

bool Recorder::finish() {
  worker_.finish();
  const std::optional<Error> error = file_.sync();
  if (error) log_.error("recording failed: {}", error->message);
  if (losses_ > 0) {
    log_.error("{} is incomplete: recording failed for {} of its requests", path_, losses_.load());
  }
  return !error && losses_ == 0;
}

// Takes as many jobs from the front as make one write.
void Recorder::write(std::deque<Job>& jobs) {
  constexpr std::size_t kBatchSize = 256 * kKiB;
  Buffer text;
  std::size_t count = 0;
  for (; !jobs.empty() && text.size() < kBatchSize; jobs.pop_front()) {
    Job& job = jobs.front();
    std::span<const std::string> secrets;
    if (job.policy) secrets = job.policy->secret_texts();
    const bool had_body = job.entry.not_recorded.empty();
    redact(job.entry, redacted_names_, secrets);
    if (had_body && !job.entry.not_recorded.empty()) {
      log_.warn("not recording a body of request {} to {}: {}", job.entry.order,
                job.entry.request.url.origin(), job.entry.not_recorded);
    }
    if (count++ > 0) text.append(',');
    write_entry(text, job.entry);
  }
  if (const auto error = file_.append(text.view())) report_loss(count, error->message);
}

}  // namespace exec_server::recording
