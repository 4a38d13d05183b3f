#include <fmt/core.h>

#include <csignal>

#include "client/commands/commands.h"
#include "client/commands/server_flags.h"
#include "client/door/bridge_rules.h"
#include "client/door/door.h"
#include "net/signal_watch.h"
#include "support/process.h"

namespace exec_server::client {
namespace {

struct BridgeOptions {
  ClientOptions server;
  std::optional<Url> base;
  TcpEndpoint listen{.address = {.bytes = {127, 0, 0, 1}}};
  Duration max_time{};
  Duration idle_timeout{};
  std::size_t max_connections = 1000;
};

void add_bridge_flags(Flags& flags, BridgeOptions& options) {
  const auto take_base = [&options](const std::string& value) -> Flags::Problem {
    const auto url = parse_url(value);
    if (!url) return {{"expected an http:// or https:// URL: " + url.error().message}};
    options.base = *url;
    return std::nullopt;
  };
  const auto take_listen = [&options](const std::string& value) -> Flags::Problem {
    constexpr std::string_view kScheme = "http://";
    std::string_view address = value;
    if (address.starts_with(kScheme)) address.remove_prefix(kScheme.size());
    if (address.ends_with('/')) address.remove_suffix(1);
    const auto endpoint = TcpEndpoint::parse(address);
    if (!endpoint) return {{"expected IP:PORT or http://IP:PORT, such as 127.0.0.1:8080"}};
    if (!endpoint->address.is_loopback()) {
      return {{"a bridge lends out your rights, so it listens on loopback only"}};
    }
    options.listen = *endpoint;
    return std::nullopt;
  };
  flags.custom("--to", "BASE_URL", take_base, "The remote URL that the bridge stands for");
  flags.custom("--listen", "[http://]IP:PORT", take_listen,
               "A loopback address (default: 127.0.0.1 and a free port)");
  flags.duration("--max-time", options.max_time, "Limit on each whole request (default: none)");
  flags.duration("--idle-timeout", options.idle_timeout,
                 "Limit on silence from the origin (default: none)");
  flags.count("--max-connections", options.max_connections, "Limit on connections from tools");
  add_server_flags(flags, options.server);
}

// Until SIGINT or SIGTERM. Throws ConfigError if it cannot start.
void serve_bridge(const BridgeOptions& options, BridgeRoute route) {
  EventLoop loop;
  Log log;
  ClientSession session(loop, target_from_flags(options.server));
  std::optional<Door> door;
  const SignalWatch signals(loop, {SIGINT, SIGTERM}, [&](int) {
    door.reset();
    session.close([&] { loop.stop(); });
  });
  // A wrong address or token shows now, not as a 502 inside some tool.
  session.connect([&](const std::optional<Error>& error) {
    if (door && !error) log.info("connected to the server again");
    if (door) return;
    if (error) throw ConfigError(error->what());
    door.emplace(loop, session, log,
                 DoorOptions{as_timeout(options.max_time), as_timeout(options.idle_timeout),
                             options.max_connections});
    route.authority = door->listen(options.listen, route).to_string();
    write_all(STDOUT_FILENO, fmt::format("http://{}\n", route.authority));
  });
  loop.run();
  block_signals();  // a late one must not change the exit status
}

}  // namespace

int run_bridge_command(std::vector<std::string> arguments) {
  BridgeOptions options;
  Flags flags("exec-server bridge",
              "Serves a local HTTP port that stands for one remote base URL, reached through an "
              "exec-server.\nPrints the local URL as the only line on stdout.");
  add_bridge_flags(flags, options);
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  if (!options.base) {
    print_error("bridge", "--to BASE_URL is required; see --help");
    return kUsageStatus;
  }

  std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  try {
    serve_bridge(options, BridgeRoute(*options.base));
    return 0;
  } catch (const Error& error) {
    print_error("bridge", error.what());
    return kUsageStatus;
  } catch (const ConfigError& error) {
    print_error("bridge", error.what());
    return 1;
  }
}

}  // namespace exec_server::client
