#include "http_runner/curl/start_queue.h"

#include "http_runner/curl/turns.h"

namespace exec_server {

StartQueue::StartQueue(EventLoop& loop, std::function<void()> run_started)
    : run_started_(std::move(run_started)),
      soon_(loop, [this] { run(); }),
      after_other_work_(loop, [this] {
        if (std::exchange(has_newcomers_, false)) {
          rank_by_asker(places_);
          places_.sort([](const Place& a, const Place& b) { return a.rank < b.rank; });
        }
        soon_.schedule();
      }) {}

void StartQueue::add(Waiter& waiter) {
  waiter.place_ = places_.insert(places_.end(), {&waiter, waiter.asker_});
  waiter.queue_ = this;
  has_newcomers_ = true;
  if (!after_other_work_.is_running()) soon_.schedule();
}

void StartQueue::on_tls_dial() {
  if (!places_.empty()) pacing_.on_tls_dial(Clock::now());
}

void StartQueue::on_handshake_done() {
  if (!places_.empty()) pacing_.on_handshake_done(Clock::now());
}

void StartQueue::on_connection_free() {
  if (places_.empty()) return;
  const TimePoint now = Clock::now();
  pacing_.on_connection_free(now);
  if (pacing_.is_pacing(now)) pause_for(Duration::zero());
}

void StartQueue::pause_for(Duration pause) {
  soon_.cancel();
  after_other_work_.start(pause);
}

void StartQueue::run() {
  const TimePoint deadline = Clock::now() + kCurlTurnTime;
  while (!places_.empty()) {
    const TimePoint now = Clock::now();
    if (now > deadline) return pause_for(Duration::zero());
    const DialPacing::Plan plan = pacing_.next(now, places_.size());
    for (std::size_t count = 0; count < plan.starts && !places_.empty(); ++count) {
      Waiter& waiter = *places_.front().waiter;
      waiter.leave_queue();
      waiter.on_turn();
    }
    run_started_();
    if (plan.pause && !places_.empty()) return pause_for(*plan.pause);
  }
  pacing_ = {};
}

}  // namespace exec_server
