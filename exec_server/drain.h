#pragma once

#include <deque>
#include <set>

#include "exec_server/server_loop.h"

namespace exec_server {

// The timetable for stopping all the loops. It runs on the first, and ends by stopping that.
class Drain {
 public:
  Drain(EventLoop& loop, SharedState& shared, std::deque<ServerLoop>& loops);

  // Gives what is in flight up to --drain-timeout to end.
  void begin();
  // Fails what is in flight, whether or not the drain has begun.
  void end_now();
  bool has_begun() const { return has_begun_; }
  TimePoint deadline() const {
    return (has_begun_ ? begun_at_ : Clock::now()) + shared_.options.drain_timeout;
  }
  // A loop is quiet while its connections have nothing left to lose. Returns whether all are.
  bool note_quiet(std::size_t index, bool is_quiet);
  // All loops are quiet. `is_empty` says that no client is even connected.
  void leave(bool is_empty);

 private:
  // The first loop does it at once, and the others before they see any later connection.
  void tell_all(void (ServerLoop::*step)());
  void fail_the_rest(Duration time_to_tell);

  EventLoop& loop_;
  SharedState& shared_;
  std::deque<ServerLoop>& loops_;
  bool has_begun_ = false;
  TimePoint begun_at_;
  std::set<std::size_t> quiet_loops_;
  Timer half_time_;
  Timer deadline_;
  Timer give_up_;  // on clients that do not take their last messages
  Timer leave_;    // without waiting for clients to close their side
};

}  // namespace exec_server
