#pragma once

#include <boost/intrusive/list.hpp>

#include <functional>
#include <map>
#include <memory>

#include "support/clock.h"

namespace boost::asio {
class io_context;
}

namespace exec_server {

class Deferred;
class Timer;

// One thread's Asio loop, run in turns. A turn handles the events that are ready and then the
// deferred tasks, so all that a turn produced for one socket can leave in one write. Each half
// has a few milliseconds, and leaves the rest for the next turn. Asio stays out of this header
// because it is slow to compile.
class EventLoop {
 public:
  // Runs a task on the loop's thread. Any thread may call it, also after the loop has gone.
  using Poster = std::function<void(std::function<void()>)>;

  EventLoop();
  ~EventLoop();

  void run();  // until stop(); it may be run again afterwards
  void stop();

  Poster poster() const;
  boost::asio::io_context& io();
  // For handlers that follow one another with no I/O between them. In io(), Asio would ask the
  // kernel for events after each.
  boost::asio::io_context& continuations();

 private:
  friend class Deferred;
  friend class Timer;
  struct Impl;
  using DeferredHook = boost::intrusive::list_base_hook<>;
  using TimerQueue = std::multimap<TimePoint, Timer*>;

  void run_events(Duration slice);
  bool run_deferred();  // false if time ran out first
  void run_timers();
  void arm(TimePoint when);

  TimerQueue timers_;
  boost::intrusive::list<Deferred, boost::intrusive::base_hook<DeferredHook>> deferred_;
  bool is_stopped_ = false;
  std::unique_ptr<Impl> impl_;
};

// A task for the end of the turn. Destroying it cancels it, and the task may do so itself as its
// last act.
class Deferred : public EventLoop::DeferredHook {
 public:
  Deferred(EventLoop& loop, std::function<void()> task) : loop_(loop), task_(std::move(task)) {}
  Deferred(const Deferred&) = delete;
  Deferred& operator=(const Deferred&) = delete;
  ~Deferred() { cancel(); }

  void schedule();  // runs once, however often it was scheduled
  void cancel();

 private:
  friend class EventLoop;

  EventLoop& loop_;
  std::function<void()> task_;
};

// A task for later, with the same rules for destruction.
class Timer {
 public:
  Timer(EventLoop& loop, std::function<void()> task) : loop_(loop), task_(std::move(task)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  void start_at(TimePoint when);  // replaces an earlier start
  void start(Duration delay) { start_at(Clock::now() + delay); }
  void cancel();
  bool is_running() const { return is_running_; }

 private:
  friend class EventLoop;

  EventLoop& loop_;
  std::function<void()> task_;
  EventLoop::TimerQueue::iterator position_;
  bool is_running_ = false;
};

}  // namespace exec_server
