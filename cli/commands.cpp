#include "cli/commands.h"

#include <fmt/core.h>

#include <array>

#include "cli/client/commands.h"
#include "cli/server/commands.h"

namespace exec_server {
namespace {

constexpr std::string_view kExample =
    "  exec-server run --allow example.com -- curl https://example.com/\n"
    "Or start a server, and fetch through it:\n"
    "  exec-server --listen ws://127.0.0.1:8765 --allow example.com &\n"
    "  exec-server fetch --server ws://127.0.0.1:8765 https://example.com/";

int serve_with_overview(std::vector<std::string> arguments) {
  std::string overview =
      "Makes HTTP requests for clients that cannot or should not.\n\n"
      "Commands, each with its own --help:\n";
  for (const Subcommand& command : subcommands()) {
    overview += fmt::format("  exec-server {:<11} {}\n", command.name, command.summary);
  }
  return run_serve_command(std::move(arguments),
                           fmt::format("{}\nExample:\n{}", overview, kExample));
}

constexpr std::array kSubcommands = {
    Subcommand{"", "Serve clients over JSON-RPC, with the options below", serve_with_overview},
    Subcommand{"run", "Run any program in a sandbox", client::run_run_command, true},
    Subcommand{"watch", "See requests as they happen, and grant more", run_watch_command},
    Subcommand{"proxy", "Serve any tool that follows HTTPS_PROXY", client::run_proxy_command, true},
    Subcommand{"fetch", "Fetch a URL through a server, in the manner of curl",
               client::run_fetch_command},
    Subcommand{"bridge", "Open a local port that stands for one base URL",
               client::run_bridge_command},
    Subcommand{"login", "Log in to an MCP server, for a policy to use", run_login_command},
    Subcommand{"logout", "Revoke and forget such a login", run_logout_command},
    Subcommand{"check", "Validate a policy, or explain one decision", run_check_command},
    Subcommand{"preset", "List the built-in policies, or print one", run_preset_command},
    Subcommand{"scan", "Look for credentials in recordings", run_scan_command},
    Subcommand{"token", "Print a JWT that names a client", run_token_command},
    Subcommand{"completion", "Print a shell's completion script", run_completion_command},
    Subcommand{"manual", "Print the manual page", run_manual_command},
};

}  // namespace

std::span<const Subcommand> subcommands() { return kSubcommands; }

}  // namespace exec_server
