#include <fcntl.h>

#include <csignal>

#include "cli/server/commands.h"
#include "cli/server/server_flags.h"
#include "exec_server/server.h"
#include "exec_server/service_manager.h"
#include "presets/presets.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server {
namespace {

// A closed standard descriptor would otherwise be taken by the first socket.
void occupy_standard_descriptors() {
  while (true) {
    UniqueFd null(::open("/dev/null", O_RDWR));
    if (!null || null.get() > STDERR_FILENO) return;
    null.release();
  }
}

// At any --log-level. As text, it has the reference's form.
void report_fatal(const ConfigError& error, LogFormat format) {
  if (format == LogFormat::json) return Log(LogLevel::error, format).error("{}", error.what());
  write_all(
      STDERR_FILENO,
      fmt::format("{}Error: {}\n", is_stderr_the_journal() ? journal_priority(LogLevel::error) : "",
                  error.what()));
}

void add_matching(const presets::Matching& matching, recording::MatchRules& rules) {
  for (const std::string& what : matching.ignored) {
    rules.ignore(what);
  }
  for (const std::string& mask : matching.masks) {
    add_pattern(rules.masks, mask);
  }
}

int serve(const ServerOptions& options, const std::vector<std::string>& ignored_flags) {
  Log log(options.log_level, options.log_format);
  for (const std::string& flag : ignored_flags) {
    log.warn("{} is ignored: it configures a part of Codex that this server does not have", flag);
  }
  Server server(options, log);
  std::string lines;
  for (const std::string& url : server.urls()) {
    lines += url + "\n";
  }
  write_all(STDOUT_FILENO, lines);
  if (const int error = notify_ready()) {
    log.warn("cannot notify the service manager at $NOTIFY_SOCKET: {}", describe_errno(error));
  }
  return server.run();
}

}  // namespace

int run_serve_command(std::vector<std::string> arguments, const std::string& overview) {
  ServerOptions options;
  std::vector<std::string> ignored_flags;
  Flags flags("exec-server", overview);
  add_server_flags(flags, options);
  add_reference_flags(flags, ignored_flags);
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  if (environment_variable("CODEX_EXEC_SERVER_EXIT_ON_STDIN_CLOSE") == "true") {
    options.exits_on_stdin_close = true;
  }
  options.policy.has_client_identities =
      options.auth.mode == AuthMode::signed_bearer_token || !options.policy.only_client.empty();
  // A test with no cassette keeps its database.
  options.policy.allows_any_tunnel = !options.recording.cassette_folder.empty();
  options.policy.needs_secret_values = !options.recording.is_offline();

  occupy_standard_descriptors();
  // Both conditions come back as errors from write(), where they are handled.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    resolve_presets(options.policy);
    add_matching(presets::matching_of(options.policy.preset_names), options.recording.match);
    return serve(options, ignored_flags);
  } catch (const ConfigError& error) {
    report_fatal(error, options.log_format);
    return 1;
  }
}

}  // namespace exec_server
