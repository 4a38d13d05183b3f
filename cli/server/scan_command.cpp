#include <fmt/core.h>

#include "cli/flags/flags.h"
#include "cli/server/commands.h"
#include "cli/server/server_flags.h"
#include "http_runner/recording/scan.h"

namespace exec_server {

int run_scan_command(std::vector<std::string> arguments) {
  Flags flags("exec-server scan",
              "Look for credentials in recordings, as before a commit. No value is printed.",
              "Exit status: 0 none found, 1 found, 2 bad file or arguments.");
  recording::RedactionRules rules;
  std::vector<std::string> files;
  recording::add_redaction_flags(flags, rules);
  flags.list("files", "FILE", files, "HAR files");
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  int status = 0;
  const auto fail = [&](std::string_view cause) {
    fmt::print(stderr, "exec-server scan: {}\n", cause);
    status = 2;
  };
  if (files.empty()) fail("give at least one FILE");
  for (const std::string& file : files) {
    try {
      for (const std::string& line : recording::scan_recording(file, rules)) {
        fmt::print("{}\n", line);
        status = std::max(status, 1);
      }
    } catch (const ConfigError& error) {
      fail(error.what());
    }
  }
  return status;
}

}  // namespace exec_server
