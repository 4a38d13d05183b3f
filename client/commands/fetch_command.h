#pragma once

#include <string>
#include <vector>

namespace exec_server::client {

// `exec-server fetch`, given the words after "fetch". Returns the exit status.
int run_fetch_command(std::vector<std::string> arguments);

}  // namespace exec_server::client
