#include "tests/common/server.h"

#include "support/process.h"

namespace exec_server::test {
namespace {

Arguments server_command(Arguments arguments) {
  arguments.insert(arguments.begin(), server_binary());
  return arguments;
}

std::size_t count_url_lines(const Arguments& arguments) {
  std::size_t listeners = 0;
  std::size_t silent = 0;
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    if (arguments[i - 1] != "--listen") continue;
    ++listeners;
    if (arguments[i].starts_with("stdio")) ++silent;
  }
  return listeners == 0 ? 1 : listeners - silent;
}

}  // namespace

std::string server_binary() {
  const std::string chosen = environment_variable("EXEC_SERVER_BINARY");
  return chosen.empty() ? BUILT_SERVER_BINARY : chosen;
}

Finished run_exec_server(const Arguments& arguments, const ProcessOptions& options,
                         std::string_view input) {
  return run_program(server_command(arguments), FakeDns().applied_to(options), input);
}

Server::Server(const Arguments& arguments, const ProcessOptions& options)
    : Process(server_command(arguments), applied_to(options)) {
  try {
    while (urls_.size() < count_url_lines(arguments)) {
      urls_.push_back(output().read_line());
    }
  } catch (const Closed&) {
    throw Closed("the server did not start; it exited with status " + std::to_string(wait()));
  }
}

}  // namespace exec_server::test
