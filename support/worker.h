#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "support/boundary.h"
#include "support/clock.h"
#include "support/process.h"

namespace exec_server {

// A thread for work that can block, with a bounded queue. Its user either drops what does not fit
// (try_add) or slows its source while the queue is full (add and is_full).
template <typename Job>
class Worker {
 public:
  using Jobs = std::deque<Job>;
  using AfterWork = std::function<void(const std::optional<Error>& exception)>;

  // `work` gets all that is waiting. `after_work` follows once that has left the queue.
  Worker(std::size_t limit, std::function<void(Jobs&)> work, AfterWork after_work = nullptr)
      : limit_(limit),
        thread_(start_thread([state = state_, work = std::move(work),
                              after = std::move(after_work)] { run(*state, work, after); })) {}
  ~Worker() { finish(); }

  bool try_add(Job job, std::size_t size = 1) { return put(std::move(job), size, limit_); }
  void add(Job job, std::size_t size = 1) { put(std::move(job), size, SIZE_MAX); }
  bool is_full() const {
    const std::lock_guard lock(state_->mutex);
    return state_->size >= limit_;
  }

  // For `work`. It returns false, and at once, when the worker is to finish.
  bool pause(Duration time) {
    std::unique_lock lock(state_->mutex);
    return !state_->ending.wait_for(lock, time, [this] { return state_->is_finishing; });
  }

  // Waits for the jobs that it has, or for `patience`.
  void catch_up(Duration patience) {
    std::unique_lock lock(state_->mutex);
    state_->has_caught_up.wait_for(lock, patience, [this] { return state_->size == 0; });
  }

  // Waits until all is done. After `patience` it leaves the thread behind, which is only for work
  // that owns all that it uses.
  void finish(Duration patience = std::chrono::years(10)) {
    if (!thread_.joinable()) return;
    std::unique_lock lock(state_->mutex);
    state_->is_finishing = true;
    state_->has_jobs.notify_all();
    state_->ending.notify_all();
    const bool has_ended =
        state_->ending.wait_for(lock, patience, [this] { return state_->has_ended; });
    lock.unlock();
    has_ended ? thread_.join() : thread_.detach();
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable has_jobs;
    std::condition_variable has_caught_up;
    std::condition_variable ending;
    Jobs jobs;
    std::size_t size = 0;  // of these and of those being worked on
    bool is_finishing = false;
    bool has_ended = false;
  };

  bool put(Job job, std::size_t size, std::size_t limit) {
    {
      const std::lock_guard lock(state_->mutex);
      if (state_->size + size > limit) return false;
      state_->jobs.push_back(std::move(job));
      state_->size += size;
    }
    state_->has_jobs.notify_one();
    return true;
  }

  static void run(State& state, const std::function<void(Jobs&)>& work, const AfterWork& after) {
    std::unique_lock lock(state.mutex);
    for (Jobs jobs;;) {
      state.has_jobs.wait(lock, [&] { return state.is_finishing || !state.jobs.empty(); });
      if (state.jobs.empty()) break;
      jobs.swap(state.jobs);
      const std::size_t size = state.size;
      lock.unlock();
      const std::optional<Error> exception = contain([&] { work(jobs); });
      jobs.clear();
      lock.lock();
      state.size -= size;
      lock.unlock();
      state.has_caught_up.notify_all();
      if (after) contain([&] { after(exception); });
      lock.lock();
    }
    state.has_ended = true;
    state.ending.notify_all();
  }

  std::size_t limit_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::thread thread_;
};

}  // namespace exec_server
