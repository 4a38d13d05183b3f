#include "http_runner/fetch.h"

#include "http_runner/shortage.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kFetchOverhead = 2 * kKiB;

Duration from_milliseconds(std::uint64_t count) {
  return bounded(std::chrono::duration<std::uint64_t, std::milli>(count));
}

}  // namespace

std::size_t Fetch::memory_needed(const Request& request) {
  return kFetchOverhead + request.memory_size();
}

Fetch::Fetch(EventLoop& loop, Request request, CallContext call, FetchDeadlines deadlines,
             Listener& listener)
    : request_(std::move(request)),
      call_(std::move(call)),
      deadlines_(deadlines),
      listener_(listener),
      base_memory_(memory_needed(request_)),
      memory_(call_.memory, base_memory_),
      descriptor_(call_.descriptors),
      timer_(loop, [this] { check_deadlines(); }) {
  call_.on_exception = [this](const Error& error) { stop(could_not_go_on(error)); };
  call_.set_waiting = [this](bool is_waiting) { set_waiting(is_waiting); };
}

void Fetch::set_waiting(bool is_waiting) {
  const TimePoint now = Clock::now();
  is_waiting_ = is_waiting;
  if (!is_waiting && deadline_ != TimePoint::max()) deadline_ += now - quiet_since_;
  quiet_since_ = now;
  report_.connecting_since.reset();
  if (!is_waiting) timer_.start_at(now);
}

void Fetch::start(Stage& chain) {
  if (has_ended_) return;  // stopped while it was queued
  started_ = quiet_since_ = Clock::now();
  if (!descriptor_.try_resize(1)) return stop(out_of_descriptors());
  static const Route no_route;
  if (!call_.run([&] { transfer_ = chain.start({request_, call_, no_route, report_}, *this); }))
    return;

  std::optional<Duration> allowed;
  if (deadlines_.timeout_ms) allowed = from_milliseconds(*deadlines_.timeout_ms);
  is_capped_ = deadlines_.cap > Duration::zero() && (!allowed || deadlines_.cap < *allowed);
  if (is_capped_) allowed = deadlines_.cap;
  if (allowed) deadline_ = started_ + *allowed;
  check_deadlines();  // a timeout of zero ends it before the origin is contacted
}

void Fetch::check_deadlines() {
  if (is_waiting_ && !has_ended_) return;
  const TimePoint now = Clock::now();
  TimePoint next = TimePoint::max();
  const auto has_passed = [&](TimePoint due) {
    if (now < due) next = std::min(next, due);
    return now >= due;
  };
  if (has_passed(deadline_)) {
    deadline_ = TimePoint::max();
    if (is_capped_) {
      time_out(format_duration(deadlines_.cap) + " (--max-request-time)", "");
    } else {
      time_out(fmt::format("{} ms (timeoutMs)", *deadlines_.timeout_ms), "timeoutMs");
    }
  }
  if (const auto& timeout = deadlines_.idle_timeout_ms; timeout && !has_ended_ && !is_paused_) {
    if (has_passed(std::max(quiet_since_, report_.last_heard) + from_milliseconds(*timeout)))
      time_out(fmt::format("{} ms of silence (idleTimeoutMs)", *timeout), "idleTimeoutMs");
  }
  if (const auto& timeout = deadlines_.connect_timeout_ms; timeout && !has_ended_ && !has_head_) {
    // A hop that is not connecting may yet do so, or be followed by another.
    const TimePoint since = report_.was_sent ? now : report_.connecting_since.value_or(now);
    if (has_passed(since + from_milliseconds(*timeout)))
      time_out(fmt::format("{} ms (connectTimeoutMs)", *timeout), "connectTimeoutMs");
  }
  if (next != TimePoint::max()) timer_.start_at(next);
}

void Fetch::time_out(const std::string& after, std::string_view limit) {
  if (has_ended_ && listener_.can_complete()) return;
  const char* phase = report_.was_sent ? "waiting for the response of" : "connecting to";
  stop(
      {.kind = ErrorKind::timeout,
       .message = fmt::format("timed out after {}, {} {}", after,
                              has_head_ ? "in the body from" : phase, printable(url().authority())),
       .cause = limit});
}

void Fetch::stop(const Failure& reason) {
  if (transfer_ && !has_ended_) transfer_->cancel(reason);
  is_stopped_ = true;
  on_end(reason);
}

void Fetch::set_paused(bool is_paused) {
  if (has_ended_ || std::exchange(is_paused_, is_paused) == is_paused) return;
  if (is_paused) return transfer_->pause();
  transfer_->resume();
  if (!deadlines_.idle_timeout_ms) return;
  quiet_since_ = Clock::now();
  timer_.start_at(quiet_since_);  // the listener may be in no state to hear of an end now
}

void Fetch::on_head(ResponseHead head) {
  has_head_ = true;
  quiet_since_ = Clock::now();
  listener_.on_head(head);
}

void Fetch::on_data(std::string_view bytes) {
  if (deadlines_.idle_timeout_ms) quiet_since_ = Clock::now();
  listener_.on_data(bytes);
}

void Fetch::on_end(std::optional<Failure> failure) {
  has_ended_ = true;
  is_paused_ = false;
  failure_ = std::move(failure);
  descriptor_.resize(0);
  listener_.on_end();
}

}  // namespace exec_server
