#include "exec_server/drain.h"

namespace exec_server {
namespace {

constexpr auto kLastMessagesTime = std::chrono::seconds(1);
constexpr auto kGoodbyeTime = std::chrono::milliseconds(250);

}  // namespace

Drain::Drain(EventLoop& loop, SharedState& shared, std::deque<ServerLoop>& loops)
    : loop_(loop),
      shared_(shared),
      loops_(loops),
      half_time_(loop, [this] { tell_all(&ServerLoop::refuse_requests); }),
      deadline_(loop, [this] { fail_the_rest(kLastMessagesTime); }),
      give_up_(loop, [this] { loop_.stop(); }),
      leave_(loop, [this] { loop_.stop(); }) {}

void Drain::tell_all(void (ServerLoop::*step)()) {
  if (!std::exchange(has_begun_, true)) begun_at_ = Clock::now();
  (loops_.front().*step)();
  for (std::size_t index = 1; index < loops_.size(); ++index) {
    loops_[index].post(step);
  }
}

void Drain::begin() {
  const Duration timeout = shared_.options.drain_timeout;
  const std::uint64_t open = shared_.metrics.open_requests;
  tell_all(&ServerLoop::begin_drain);
  if (open > 0)
    shared_.log.info("draining for up to {}; requests in flight: {}", format_duration(timeout),
                     open);
  // A running MCP call can need another request, such as the answer to a question.
  half_time_.start(timeout / 2);
  deadline_.start(timeout);
}

void Drain::end_now() { fail_the_rest(kGoodbyeTime); }

void Drain::fail_the_rest(Duration time_to_tell) {
  if (const std::uint64_t open = shared_.metrics.open_requests; open > 0)
    shared_.log.warn("stopping; requests cut off: {}", open);
  deadline_.cancel();
  tell_all(&ServerLoop::fail_the_rest);
  give_up_.start(time_to_tell);
}

bool Drain::note_quiet(std::size_t index, bool is_quiet) {
  if (is_quiet) {
    quiet_loops_.insert(index);
  } else {
    quiet_loops_.erase(index);
    leave_.cancel();
  }
  return quiet_loops_.size() == loops_.size();
}

void Drain::leave(bool is_empty) {
  if (is_empty) return loop_.stop();
  if (!leave_.is_running()) leave_.start(kGoodbyeTime);
}

}  // namespace exec_server
