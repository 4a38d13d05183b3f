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

void StartQueue::run() {
  constexpr int kBatchSize = 8;  // a new TLS connection takes about a millisecond
  const TimePoint deadline = Clock::now() + kCurlTurnTime;
  while (!places_.empty()) {
    if (Clock::now() > deadline) {
      soon_.cancel();
      return after_other_work_.start(Duration::zero());
    }
    for (int count = 0; count < kBatchSize && !places_.empty(); ++count) {
      Waiter& waiter = *places_.front().waiter;
      waiter.leave_queue();
      waiter.on_turn();
    }
    run_started_();
  }
}

}  // namespace exec_server
