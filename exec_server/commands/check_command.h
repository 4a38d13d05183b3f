#pragma once

#include <string>
#include <vector>

namespace exec_server {

// `exec-server check`: validates a policy and explains what it would do with a request.
// Returns the exit status.
int run_check_command(std::vector<std::string> arguments);

}  // namespace exec_server
