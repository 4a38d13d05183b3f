#pragma once

#include <string>
#include <vector>

// Each is given the words after its name, and returns the exit status.
namespace exec_server::client {

int run_fetch_command(std::vector<std::string> arguments);
int run_bridge_command(std::vector<std::string> arguments);
int run_run_command(std::vector<std::string> arguments);
int run_proxy_command(std::vector<std::string> arguments);

}  // namespace exec_server::client
