#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "sandbox/process/control_channel.h"

namespace exec_server::client {

struct InitSettings {
  std::vector<std::string> command;
  bool is_isolated = true;
  bool takes_terminal = false;  // the command starts in a foreground process group of its own
  sigset_t callers_mask{};      // the command starts with it; the init starts with all blocked
  ControlChannel requests;
  ControlChannel events;
};

// The life of the sandbox's first process. It sets the namespaces up as `requests` says, starts
// the command, passes signals on, and ends every process in the sandbox when the command or `run`
// ends.
[[noreturn]] void become_init(InitSettings settings);

}  // namespace exec_server::client
