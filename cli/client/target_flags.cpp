#include "cli/client/target_flags.h"

#include <fmt/core.h>

#include "support/file.h"
#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {

void add_target_flags(Flags& flags, ClientOptions& options, const std::string& server_help) {
  flags.section("The server");
  flags.text("--server", "URL", options.url, server_help);
  flags.text("--token-file", "FILE", options.token_file,
             "Holds the server's token (default: $EXEC_SERVER_TOKEN is the token)");
  flags.text("--server-ca-file", "FILE", options.ca_file,
             "Certificates to trust for wss://, in place of the system's");
}

ServerTarget target_from_flags(const ClientOptions& options) {
  if (options.url.empty() && environment_variable("EXEC_SERVER_URL").empty()) {
    throw Error(ErrorKind::configuration,
                "no server is named, and nothing is fetched without one: pass --server URL or "
                "set EXEC_SERVER_URL");
  }
  return ServerTarget::from(options);
}

void print_error(std::string_view command, std::string_view message) {
  std::string text;
  // A refusal may show a block of a policy file, which must keep its lines.
  for (const std::string_view line : split_list(message, '\n')) {
    text += (text.empty() ? "" : "\n  ") + printable(line, 4 * kKiB);
  }
  write_all(STDERR_FILENO, fmt::format("exec-server {}: {}\n", command, text));
}

}  // namespace exec_server::client
