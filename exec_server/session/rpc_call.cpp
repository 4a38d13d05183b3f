#include "exec_server/session/rpc_call.h"

#include <fmt/core.h>

#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kCallOverhead = 2 * kKiB;

Duration from_milliseconds(std::uint64_t count) {
  return bounded(std::chrono::duration<std::uint64_t, std::milli>(count));
}

}  // namespace

std::size_t RpcCall::memory_needed(const Request& request) {
  return kCallOverhead + request.memory_size();
}

RpcCall::RpcCall(Order order)
    : Source(order.outbox),
      order_(std::move(order)),
      base_memory_(memory_needed(order_.request) + order_.id.size()),
      memory_(order_.account.memory(), base_memory_),
      descriptor_(order_.account.descriptors()),
      deadline_(order_.services.loop, [this] { on_deadline(); }),
      idle_timer_(order_.services.loop, [this] { check_idle(); }) {
  Metrics& metrics = order_.services.metrics;
  ++metrics.open_requests;
  if (options().is_streamed) ++metrics.open_streams;
  metrics.request_bytes += order_.body.size();
}

RpcCall::~RpcCall() {
  order_.services.on_activity();
  Metrics& metrics = order_.services.metrics;
  --metrics.open_requests;
  if (options().is_streamed) --metrics.open_streams;
  if (is_paused_) --metrics.paused_transfers;
  if (!has_ended_) failure_ = Failure{ErrorKind::cancelled, "the client left"};
  order_.services.note_outcome(order_.request.client, failure_);
  if (failure_ && failure_->kind == ErrorKind::denied) {
    ++metrics.denials[hop_.rule];
  } else if (hop_.decision == Decision::would_deny) {
    ++metrics.reported_denials[hop_.rule];
  }
  if (Log& log = order_.services.log; log.shows(LogLevel::debug)) {
    log.debug("{} {} {}: {}", order_.request.client, order_.request.method,
              order_.request.url.without_query(), failure_ ? failure_->message : "ok");
  }
}

void RpcCall::start() {
  started_ = quiet_since_ = Clock::now();
  if (!descriptor_.try_resize(1)) return stop(out_of_descriptors());
  transfer_ = order_.services.runner.start(order_.request, hop_, *this);
  start_timers();
}

void RpcCall::start_timers() {
  std::optional<Duration> allowed;
  if (const auto& timeout = options().timeout_ms) allowed = from_milliseconds(*timeout);
  const Duration cap = order_.services.limits.max_request_time;
  is_capped_ = cap > Duration::zero() && (!allowed || cap < *allowed);
  if (is_capped_) allowed = cap;
  if (allowed == Duration::zero()) return on_deadline();  // before the origin is contacted
  if (allowed) deadline_.start_at(started_ + *allowed);
  check_idle();
}

void RpcCall::on_deadline() {
  time_out(is_capped_ ? fmt::format("timed out after {} (--max-request-time)",
                                    format_duration(order_.services.limits.max_request_time))
                      : fmt::format("timed out after {} ms (timeoutMs)", *options().timeout_ms));
}

void RpcCall::check_idle() {
  const auto& timeout = options().idle_timeout_ms;
  if (!timeout || has_ended_ || is_paused_) return;
  const TimePoint due = std::max(quiet_since_, hop_.last_heard) + from_milliseconds(*timeout);
  if (Clock::now() < due) return idle_timer_.start_at(due);
  time_out(fmt::format("timed out after {} ms of silence (idleTimeoutMs)", *timeout));
}

void RpcCall::time_out(const std::string& message) {
  if (has_ended_ && can_complete()) return;
  const char* phase = hop_.was_sent ? "waiting for the response of" : "connecting to";
  stop(
      {ErrorKind::timeout, fmt::format("{}, {} {}", message, has_head_ ? "in the body from" : phase,
                                       printable(current_url().authority()))});
}

const Url& RpcCall::current_url() const {
  return hop_.redirected_to != nullptr ? *hop_.redirected_to : order_.request.url;
}

void RpcCall::stop(const Failure& reason) {
  if (transfer_ && !has_ended_) transfer_->cancel(reason);
  is_stopped_ = true;
  on_end(reason);
}

void RpcCall::abort(const Failure& reason, bool salvage) {
  if (!salvage || !has_ended_ || !can_complete()) stop(reason);
  send_last(salvage);
}

void RpcCall::set_paused(bool is_paused) {
  if (is_paused == is_paused_ || (is_paused && has_ended_)) return;
  is_paused_ = is_paused;
  if (is_paused) {
    ++order_.services.metrics.paused_transfers;
    return transfer_->pause();
  }
  --order_.services.metrics.paused_transfers;
  if (has_ended_) return;
  transfer_->resume();
  if (const auto& timeout = options().idle_timeout_ms) {
    quiet_since_ = Clock::now();
    idle_timer_.start_at(quiet_since_ + from_milliseconds(*timeout));
  }
}

void RpcCall::on_head(ResponseHead head) {
  has_head_ = true;
  quiet_since_ = Clock::now();
  order_.services.metrics.count_latency(quiet_since_ - started_);
  take_head(head, current_url());
}

void RpcCall::on_data(std::string_view bytes) {
  if (options().idle_timeout_ms) quiet_since_ = Clock::now();
  order_.services.metrics.response_bytes += bytes.size();
  take_data(bytes);
}

void RpcCall::on_end(std::optional<Failure> failure) {
  has_ended_ = true;
  failure_ = std::move(failure);
  set_paused(false);
  descriptor_.resize(0);
  take_end();
}

void RpcCall::send_reply(Buffer message) {
  order_.outbox.send(std::move(message));
  has_replied_ = true;
  order_.owner.on_answered(*this);
}

void RpcCall::send_failure(const Failure& failure) {
  send_reply(error_message(order_.dialect, order_.id, RpcError::from(failure, hop_.was_sent)));
}

void RpcCall::finish() { order_.owner.on_finished(*this); }

}  // namespace exec_server
