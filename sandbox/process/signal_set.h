#pragma once

#include <csignal>
#include <initializer_list>

namespace exec_server::client {

inline sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    sigaddset(&set, signal);
  }
  return set;
}

// Those that mean the command when they are sent to `run`.
inline sigset_t signals_for_the_command() {
  return signal_set({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP,
                     SIGTTIN, SIGTTOU, SIGCONT});
}

}  // namespace exec_server::client
