#pragma once

#include "exec_server/session/services.h"
#include "exec_server/transport/connections.h"

namespace exec_server {

// The timetable for stopping. It ends by stopping the loop.
class Drain {
 public:
  Drain(Services& services, Connections& connections);

  // Gives what is in flight up to `timeout` to end.
  void begin(Duration timeout);
  // Fails what is in flight, whether or not the drain has begun.
  void end_now();

  // No connection has anything left to lose.
  void on_quiet();

 private:
  void end_idle_streams();
  void fail_the_rest(Duration time_to_tell);

  Services& services_;
  Connections& connections_;
  Timer look_for_idle_;
  Timer half_time_;
  Timer deadline_;
  Timer give_up_;  // on clients that do not take their last messages
  Timer leave_;    // without waiting for clients to close their side
};

}  // namespace exec_server
