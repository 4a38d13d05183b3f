#pragma once

#include <functional>

#include "net/fd_watch.h"
#include "sandbox/sandbox.h"

namespace exec_server::client {

// Makes this process stand for the command towards its shell or other parent: our signals go to
// the command, and we stop when it stops. Those signals stay blocked for the rest of our life.
class JobControl {
 public:
  // `on_end` gets the command's status, as from waitpid().
  JobControl(EventLoop& loop, Sandbox& sandbox, std::function<void(int status)> on_end);

 private:
  void take_signals();
  void take_events();
  void stop_like_the_command(int signal);
  void take_terminal_back();

  Sandbox& sandbox_;
  std::function<void(int)> on_end_;
  UniqueFd terminal_;
  bool was_in_foreground_;
  UniqueFd signals_;
  FdWatch signal_watch_;
  FdWatch event_watch_;
};

// Returns the exit code in a waitpid() status, or dies of the signal in it.
int end_like_the_command(int status);

}  // namespace exec_server::client
