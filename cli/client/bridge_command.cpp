#include "cli/client/commands.h"
#include "cli/client/door_command.h"
#include "door/bridge_rules.h"

namespace exec_server::client {
namespace {

struct BridgeOptions {
  std::optional<Url> base;
  DoorFlags door;
  ClientOptions server;
};

int serve_bridge(const BridgeOptions& options) {
  if (!options.base) throw Error(ErrorKind::configuration, "--to BASE_URL is required; see --help");
  if (!options.door.listen.address.is_loopback()) {
    throw Error(ErrorKind::configuration,
                "--listen: a bridge lends out your rights, so it listens on loopback only");
  }
  const ServerTarget target = target_from_flags(options.server);
  UniqueFd listening = listen_on(options.door.listen);
  BridgeRoute route(*options.base);
  route.endpoint = local_endpoint(listening.get());
  DoorOptions door = options.door.options("bridge");
  door.offers_json = false;  // programs read the text that it has always sent
  EventLoop loop;
  serve_door(loop, target, door, std::move(listening), route, [&] {
    write_all(STDOUT_FILENO, fmt::format("http://{}\n", route.endpoint.to_string()));
  });
  return 0;
}

}  // namespace

int run_bridge_command(std::vector<std::string> arguments) {
  BridgeOptions options;
  Flags flags("exec-server bridge",
              "Serves a local HTTP port that stands for one remote base URL, reached through an "
              "exec-server.\nPrints the local URL as the only line on stdout.");
  const auto take_base = [&options](const std::string& value) -> Flags::Problem {
    const auto url = parse_url(value);
    if (!url) return {{"expected an http:// or https:// URL: " + url.error().message}};
    options.base = *url;
    return std::nullopt;
  };
  flags.custom("--to", "BASE_URL", take_base, "The remote URL that the bridge stands for");
  options.door.add_flags(flags, "A loopback address");
  add_target_flags(flags, options.server);
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  return run_door_command("bridge", [&] { return serve_bridge(options); });
}

}  // namespace exec_server::client
