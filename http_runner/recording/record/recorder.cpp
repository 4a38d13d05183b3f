#include "http_runner/recording/record/recorder.h"

#include <fmt/ranges.h>

#include "http_runner/policy/policy.h"
#include "http_runner/recording/har/entry_writer.h"
#include "http_runner/recording/topics.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::recording {
namespace {

constexpr std::size_t kMostLabels = 100;

void share_out_body(Entry& entry, const std::vector<std::size_t>& sizes) {
  const Buffer body = std::exchange(entry.body, {});
  if (!entry.not_recorded.empty()) entry.messages.clear();
  for (std::size_t i = 0, start = 0; i < entry.messages.size(); start += sizes[i++]) {
    entry.messages[i].data = body.view().substr(start, sizes[i]);
  }
}

}  // namespace

Recorder::Recorder(Log& log, const RecordingOptions& options, std::size_t max_queued_bytes,
                   std::function<void()> after_work)
    : log_(log),
      path_(options.record_path),
      destination_(options, log),
      spool_(path_, options.files),
      redactor_(options.redaction, options.match, destination_.earlier_order()),
      worker_(
          max_queued_bytes,
          [this](auto& jobs) {
            for (; !jobs.empty(); jobs.pop_front()) {
              if (const auto exception = contain([&] { work_on(jobs.front()); })) {
                if (jobs.front().body) jobs.front().body->error = ENOMEM;
                if (jobs.front().hop) report_loss(1, exception->message);
              }
              if (batch_.size() >= 256 * kKiB || jobs.size() == 1) flush();
            }
          },
          [this, after = std::move(after_work)](const std::optional<Error>& exception) {
            if (exception) report_loss(1, exception->message);
            after();
          }) {
  redactor_.note_environment();
}

void Recorder::spool(std::shared_ptr<SpooledBody> body, Buffer bytes) {
  const std::size_t size = sizeof(Job) + bytes.capacity();
  worker_.add({.body = std::move(body), .bytes = std::move(bytes)}, size);
}

void Recorder::note_credentials(const Headers& headers) {
  worker_.add({.headers = headers}, sizeof(Job) + memory_size(headers));
}

void Recorder::add(CapturedHop hop) {
  const Entry& entry = hop.entry;
  const std::size_t size = sizeof(Job) + sizeof hop + entry.request.memory_size() +
                           memory_size(entry.head.headers) + entry.request_body.capacity() +
                           entry.body.capacity() + entry.pieces.size() * sizeof(Piece) +
                           entry.messages.size() * sizeof(RecordedMessage);
  worker_.add({.hop = std::make_unique<CapturedHop>(std::move(hop))}, size);
}

bool Recorder::finish(bool has_all_else_gone_well) {
  worker_.finish();
  const std::optional<Error> error =
      destination_.finish(has_all_else_gone_well && losses_ == 0, has_response_, redactor_);
  if (error) log_.error("recording failed: {}", error->message);
  if (!hidden_.empty()) {
    log_.warn_about(kHiddenTopic,
                    fmt::format("hidden in {}: {}", path_,
                                printable(fmt::to_string(fmt::join(hidden_, ", ")), kKiB)));
  }
  if (losses_ > 0)
    log_.error("{} is incomplete: recording failed for {} of its requests", path_, losses_);
  return !error && losses_ == 0;
}

void Recorder::discard() {
  worker_.finish();
  destination_.discard();
}

void Recorder::work_on(Job& job) {
  if (job.body)
    return job.bytes.empty() ? spool_.discard(*job.body)
                             : spool_.append(*job.body, job.bytes.view());
  if (!job.hop) return redactor_.note_response_headers(job.headers);
  Entry& entry = job.hop->entry;
  has_response_ = has_response_ || entry.head.status != 0;
  restore_bodies(*job.hop);
  if (entry.is_websocket()) share_out_body(entry, job.hop->message_sizes);
  const bool had_body = entry.not_recorded.empty();
  Redactor::Labels hidden = redactor_.redact(
      entry, job.hop->policy ? job.hop->policy->secret_texts() : std::vector<std::string>());
  if (hidden_.size() <= kMostLabels) hidden_.merge(hidden);
  if (had_body && !entry.not_recorded.empty()) {
    log_.warn("not recording a body of request {} to {}: {}", entry.order,
              entry.request.url.origin(), entry.not_recorded);
  }
  Buffer text(batch_.empty() ? "" : ",");
  write_entry(text, entry);
  if (batch_.empty()) {
    batch_ = std::move(text);
  } else {
    batch_.append(text.view());
  }
  ++batch_count_;
}

void Recorder::restore_bodies(CapturedHop& hop) {
  Entry& entry = hop.entry;
  const int request_error =
      hop.request_start ? spool_.restore(*hop.request_start, entry.request_body) : 0;
  const int response_error =
      hop.response_start ? spool_.restore(*hop.response_start, entry.body) : 0;
  entry.request.body = entry.request_body.view();
  if (request_error == 0 && response_error == 0) return;
  const std::string cause = describe_errno(request_error != 0 ? request_error : response_error);
  report_loss(1, fmt::format("cannot write {}: {}", path_, cause));
  entry.has_any_request_body = entry.has_any_request_body || request_error != 0;
  entry.not_recorded = "it could not be written: " + cause;
  entry.body = Buffer();
  entry.pieces.clear();
}

void Recorder::flush() {
  const Buffer text = std::exchange(batch_, {});
  const std::size_t count = std::exchange(batch_count_, 0);
  if (count == 0) return;
  if (const auto error = destination_.file().append(text.view()))
    report_loss(count, error->message);
}

void Recorder::report_loss(std::size_t count, std::string_view cause) {
  losses_ += count;
  log_.error("recording failed for {} {}: {}", count, count == 1 ? "request" : "requests", cause);
}

}  // namespace exec_server::recording
