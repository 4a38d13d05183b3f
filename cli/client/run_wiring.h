#pragma once

#include <string>
#include <vector>

namespace exec_server {

// `exec-server run`, given the words after "run". It is put together here because it needs both
// the client's code and the server's. Returns the exit status.
int run_run_command(std::vector<std::string> arguments);

}  // namespace exec_server
