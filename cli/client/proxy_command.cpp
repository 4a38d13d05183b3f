#include <csignal>
#include <filesystem>

#include "cli/client/commands.h"
#include "cli/client/door_command.h"
#include "cli/client/server_choice.h"
#include "door/proxy_route.h"
#include "door/tool_environment.h"
#include "net/signal_watch.h"
#include "protocol/headers.h"
#include "support/process.h"

namespace exec_server::client {
namespace {

struct ProxyOptions {
  DoorFlags door;
  std::string ca_dir;
  std::string auth_file;
  bool allows_unauthenticated = false;
  ServerChoice server;
};

std::string find_ca_folder(const ProxyOptions& options) {
  std::error_code ignored;
  if (!options.ca_dir.empty()) {
    return (std::filesystem::absolute(options.ca_dir, ignored) / "").parent_path();
  }
  // The XDG specification says to ignore a relative path.
  if (const std::string state = environment_variable("XDG_STATE_HOME"); state.starts_with('/')) {
    return state + "/exec-server";
  }
  if (const std::string home = environment_variable("HOME"); home.starts_with('/')) {
    return home + "/.local/state/exec-server";
  }
  throw Error(ErrorKind::configuration,
              "neither XDG_STATE_HOME nor HOME is set, so --ca-dir is needed");
}

std::string read_credentials(const ProxyOptions& options) {
  if (options.auth_file.empty()) {
    if (options.door.listen.address.is_loopback() || options.allows_unauthenticated) return "";
    throw Error(
        ErrorKind::configuration,
        options.door.listen.to_string() +
            " is not a loopback address, so it needs --proxy-auth-file or --allow-unauthenticated");
  }
  const auto line = read_token_file(options.auth_file);
  if (!line) throw ConfigError("--proxy-auth-file: " + line.error().message);
  if (line->find(':') == std::string::npos || *line == ":" || !is_header_value(*line)) {
    throw ConfigError(
        fmt::format("--proxy-auth-file: {} must hold one line, NAME:PASSWORD", options.auth_file));
  }
  return *line;
}

// For tools on this machine.
std::string url_for_tools(TcpEndpoint endpoint, std::string_view credentials) {
  if (endpoint.address.bytes == IpAddress().bytes) {
    endpoint.address =
        IpAddress::parse(endpoint.address.is_v6 ? "::1" : "127.0.0.1").value_or(endpoint.address);
  }
  if (credentials.empty()) return "http://" + endpoint.to_string();
  const std::size_t colon = credentials.find(':');
  return fmt::format("http://{}:{}@{}", percent_encode(credentials.substr(0, colon), "-._~"),
                     percent_encode(credentials.substr(colon + 1), "-._~"), endpoint.to_string());
}

// A shell that has sourced `env` names this proxy, or its last run, as the way out. The private
// server would send each request back here, or to a closed port.
void forget_own_variables(const std::string& folder, const ToolVariables& variables,
                          const std::string& url) {
  const bool is_sourced = environment_variable("SSL_CERT_FILE") == folder + "/bundle.pem";
  for (const auto& [name, value] : variables) {
    if (value == url && (is_sourced || environment_variable(name) == url)) {
      ::unsetenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): no thread has started yet
    }
  }
}

int serve_proxy(const ProxyOptions& options) {
  const std::string credentials = read_credentials(options);
  const std::string folder = find_ca_folder(options);
  UniqueFd listening = listen_on(options.door.listen);
  const TcpEndpoint endpoint = local_endpoint(listening.get());
  const std::string tool_url = url_for_tools(endpoint, credentials);
  const TrustFiles trust(folder, Tunnels::any);
  const ToolVariables variables = tool_variables(tool_url, trust);
  forget_own_variables(folder, variables, tool_url);

  EventLoop loop;
  ChosenServer server(options.server);
  CertificateAuthority authority = open_authority(folder);
  const ProxyRoute route(authority, credentials);
  bool has_lost_server = false;
  server.watch(loop, [&] {
    has_lost_server = true;
    loop.stop();
  });
  std::optional<SignalWatch> passed_on;
  if (server.is_private()) {
    passed_on.emplace(loop, std::initializer_list<int>{SIGHUP, SIGUSR1},
                      [&](int signal) { server.signal(signal); });
  }
  DoorOptions door = options.door.options("proxy");
  door.logs_misses = !server.is_private();
  serve_door(loop, server.target(), door, std::move(listening), route, [&] {
    trust.write(authority);
    write_shell_file(folder, variables, credentials.empty() ? 0644 : 0600);
    if (::isatty(STDERR_FILENO) == 1)
      print_error("proxy", fmt::format("to use it in a shell, source {}/env", folder));
    write_all(STDOUT_FILENO, fmt::format("http://{}\n", endpoint.to_string()));
  });
  const int status = server.stop();
  if (!has_lost_server) return status;
  print_error("proxy", fmt::format("the private server has ended with status {}", status));
  return status != 0 ? status : 1;
}

}  // namespace

int run_proxy_command(std::vector<std::string> arguments) {
  ProxyOptions options;
  Flags flags("exec-server proxy",
              "An HTTP and HTTPS proxy whose requests go through an exec-server.\nPrints its URL "
              "as the only line on stdout. `. DIR/env` sets a shell up to use it.",
              "Any other flag goes to the private server, such as --allow HOST, --policy FILE, "
              "--record FILE\nor --replay FILE; `exec-server --help` lists them.");
  options.door.add_flags(flags, "Where tools connect");
  flags.text("--ca-dir", "DIR", options.ca_dir,
             "Holds the CA and `env` (default: $XDG_STATE_HOME/exec-server)");
  flags.text("--proxy-auth-file", "FILE", options.auth_file,
             "Holds the NAME:PASSWORD that tools must send");
  flags.toggle("--allow-unauthenticated", options.allows_unauthenticated,
               "Listen beyond loopback with no password");
  options.server.add_flags(flags);
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  return run_door_command("proxy", [&] { return serve_proxy(options); });
}

}  // namespace exec_server::client
