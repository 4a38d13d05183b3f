#include <curl/curl.h>
#include <fmt/core.h>

#include "cli/commands.h"

int main(int argc, char** argv) {
  std::vector<std::string> arguments(argv + std::min(1, argc), argv + argc);
  if (arguments.size() == 1 && (arguments[0] == "--version" || arguments[0] == "-V")) {
    fmt::print("exec-server {}\n{}\n", EXEC_SERVER_VERSION, curl_version());
    return 0;
  }
  if (!arguments.empty() && arguments[0] == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const auto commands = exec_server::subcommands();
  for (const exec_server::Subcommand& command : commands.subspan(1)) {
    if (!arguments.empty() && arguments[0] == command.name) {
      return command.run({arguments.begin() + 1, arguments.end()});
    }
  }
  return commands.front().run(std::move(arguments));
}
