#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace exec_server {

// A word that can follow `exec-server`. The one with no name is the server itself.
struct Subcommand {
  std::string_view name;
  std::string_view summary;
  int (*run)(std::vector<std::string> arguments);
  bool takes_server_flags = false;  // beside its own, for a server that it starts
};

std::span<const Subcommand> subcommands();

int run_completion_command(std::vector<std::string> arguments);
int run_manual_command(std::vector<std::string> arguments);

}  // namespace exec_server
