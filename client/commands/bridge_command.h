#pragma once

#include <string>
#include <vector>

namespace exec_server::client {

// `exec-server bridge`, given the words after "bridge". Returns the exit status.
int run_bridge_command(std::vector<std::string> arguments);

}  // namespace exec_server::client
