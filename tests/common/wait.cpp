#include "tests/common/wait.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace exec_server::test {

void wait_until(const std::string& what, const std::function<bool()>& condition, Duration limit) {
  const TimePoint deadline = Clock::now() + limit;
  while (!condition()) {
    if (Clock::now() > deadline) throw TimedOut(what);
    std::this_thread::sleep_for(2ms);
  }
}

struct Gate::State {
  std::mutex mutex;
  std::condition_variable opened;
  bool open = false;
};

Gate::Gate() : state_(std::make_shared<State>()) {}

void Gate::open() const {
  const std::lock_guard lock(state_->mutex);
  state_->open = true;
  state_->opened.notify_all();
}

bool Gate::opens_within(Duration limit) const {
  std::unique_lock lock(state_->mutex);
  return state_->opened.wait_for(lock, limit, [this] { return state_->open; });
}

void Gate::wait() const {
  if (!opens_within(patience)) throw TimedOut("a gate to open");
}

}  // namespace exec_server::test
