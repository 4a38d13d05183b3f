#include <string>
#include <vector>

#include "client/commands/commands.h"
#include "exec_server/commands/commands.h"

int main(int argc, char** argv) {
  const std::string command = argc > 1 ? argv[1] : "";
  const auto arguments_from = [&](int first) {
    return std::vector<std::string>(argv + std::min(first, argc), argv + argc);
  };
  if (command == "fetch") return exec_server::client::run_fetch_command(arguments_from(2));
  if (command == "bridge") return exec_server::client::run_bridge_command(arguments_from(2));
  if (command == "proxy") return exec_server::client::run_proxy_command(arguments_from(2));
  if (command == "check") return exec_server::run_check_command(arguments_from(2));
  return exec_server::run_serve_command(arguments_from(1));
}
