#include "net/event_loop.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include <mutex>

namespace exec_server {

namespace asio = boost::asio;

namespace {

// Bounds on each half of a turn, so that neither events nor tasks can starve the other, and no
// connection the rest.
constexpr auto kTimeSlice = std::chrono::milliseconds(2);
// Events make tasks, so they get less time while tasks are left over. Otherwise the queue would
// grow, and with it everyone's wait.
constexpr auto kShortTimeSlice = std::chrono::microseconds(200);
constexpr int kContinuationsPerEvent = 16;
constexpr int kMaxDeferredRounds = 4;

auto real_time() { return std::chrono::steady_clock::now(); }

// What other threads hold instead of the loop, which they may outlive.
struct Mailbox {
  std::mutex mutex;
  asio::io_context* io = nullptr;
};

}  // namespace

struct EventLoop::Impl {
  // Handlers that are left in either hold objects of both, so both drop theirs before one goes.
  struct Context : asio::io_context {
    Context() : io_context(1) {}
    using io_context::shutdown;

    asio::executor_work_guard<executor_type> work{get_executor()};
  };
  ~Impl() {
    continuations.shutdown();
    io.shutdown();
  }

  Context io;
  Context continuations;
  // One Asio timer serves all of ours, which makes starting and cancelling one cheap.
  asio::steady_timer alarm{io};
  TimePoint alarm_time = TimePoint::max();
  std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>();
};

EventLoop::EventLoop() : impl_(std::make_unique<Impl>()) { impl_->mailbox->io = &impl_->io; }

EventLoop::~EventLoop() {
  const std::lock_guard lock(impl_->mailbox->mutex);
  impl_->mailbox->io = nullptr;
}

asio::io_context& EventLoop::io() { return impl_->io; }

asio::io_context& EventLoop::continuations() { return impl_->continuations; }

EventLoop::Poster EventLoop::poster() const {
  return [mailbox = impl_->mailbox](std::function<void()> task) {
    const std::lock_guard lock(mailbox->mutex);
    if (mailbox->io != nullptr) asio::post(*mailbox->io, std::move(task));
  };
}

void EventLoop::run() {
  bool has_kept_up = true;
  while (!is_stopped_) {
    if (impl_->continuations.poll_one() == 0 && deferred_.empty()) impl_->io.run_one();
    run_events(has_kept_up ? Duration(kTimeSlice) : kShortTimeSlice);
    has_kept_up = run_deferred();
  }
  is_stopped_ = false;
}

void EventLoop::stop() { is_stopped_ = true; }

void EventLoop::run_events(Duration slice) {
  const auto end = real_time() + slice;
  bool has_time = true;
  while (has_time && !is_stopped_) {
    int count = 0;
    while (count < kContinuationsPerEvent && has_time && impl_->continuations.poll_one() > 0) {
      ++count;
      has_time = real_time() < end;
    }
    if (impl_->io.poll_one() == 0 && count < kContinuationsPerEvent) return;
    has_time = real_time() < end;
  }
}

bool EventLoop::run_deferred() {
  const auto end = real_time() + kTimeSlice;
  for (int round = 0; round < kMaxDeferredRounds; ++round) {
    for (std::size_t left = deferred_.size(); left > 0 && !deferred_.empty(); --left) {
      Deferred& deferred = deferred_.front();
      deferred.cancel();
      deferred.task_();
      if (real_time() >= end) return deferred_.empty();
    }
  }
  return true;
}

void EventLoop::arm(TimePoint when) {
  if (when >= impl_->alarm_time) return;
  impl_->alarm_time = when;
  impl_->alarm.expires_at(when);
  impl_->alarm.async_wait([this](boost::system::error_code error) {
    if (!error) run_timers();
  });
}

void EventLoop::run_timers() {
  const TimePoint now = Clock::now();
  while (!timers_.empty() && timers_.begin()->first < now) {
    Timer& timer = *timers_.begin()->second;
    timer.cancel();
    timer.task_();
  }
  impl_->alarm_time = TimePoint::max();
  if (!timers_.empty()) arm(timers_.begin()->first);
}

void Deferred::schedule() {
  if (!is_linked()) loop_.deferred_.push_back(*this);
}

void Deferred::cancel() {
  if (is_linked()) loop_.deferred_.erase(loop_.deferred_.iterator_to(*this));
}

void Timer::start_at(TimePoint when) {
  cancel();
  position_ = loop_.timers_.emplace(when, this);
  is_running_ = true;
  loop_.arm(when);
}

void Timer::cancel() {
  if (!is_running_) return;
  is_running_ = false;
  loop_.timers_.erase(position_);
}

}  // namespace exec_server
