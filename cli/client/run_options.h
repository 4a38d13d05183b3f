#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/client/server_choice.h"
#include "http_runner/policy/file/sandbox_table.h"
#include "sandbox/network/gateway.h"

namespace exec_server::client {

// The status for a failure of our own, as in env(1).
constexpr int kRunFailureStatus = 125;

// The command line of `exec-server run`.
struct RunOptions {
  // Returns the exit status if nothing is to be run. The reason has been printed.
  std::optional<int> parse(std::vector<std::string> arguments);

  std::vector<std::string> command;
  ServerChoice server;
  SandboxPorts ports;
  policy::SandboxTable grants;
  std::string learn_path;
  std::string label;
  std::string cassette_folder;
  bool is_replay_only = false;
  bool is_unconfined = false;
  bool has_no_isolation = false;
};

}  // namespace exec_server::client
