#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/flags/flags.h"

namespace exec_server {
namespace {

constexpr std::string_view kManualStart =
    R"(.TH EXEC-SERVER 1 "" "exec-server )" EXEC_SERVER_VERSION R"("
.SH NAME
exec\-server \- make HTTP requests for clients that cannot or should not
.SH SYNOPSIS
.B exec\-server
.RI [ COMMAND ]
.RI [ OPTIONS ]
)";

constexpr std::string_view kManualEnd = R"(.SH "SEE ALSO"
The full manual is installed in
.IR share/doc/exec\-server ,
under the same prefix as this page.
Begin with its
.IR README.md .
)";

}  // namespace

int run_manual_command(std::vector<std::string> arguments) {
  Flags flags("exec-server manual",
              "Prints the manual page, in roff. To read it:\n"
              "  exec-server manual | man -l -");
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  fmt::print("{}", kManualStart);
  for (const Subcommand& command : subcommands()) {
    command.run({Flags::kDescribe, "manual"});
  }
  fmt::print("{}", kManualEnd);
  return 0;
}

}  // namespace exec_server
