#include "cli/client/run_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/client/target_flags.h"

namespace exec_server::client {
namespace {

Flags::Problem add_ports(std::string_view list, std::set<std::uint16_t>& ports) {
  for (const std::string_view item : split_at(list, ',')) {
    const std::uint64_t port = parse_unsigned(trim(item)).value_or(0);
    if (port == 0 || port > UINT16_MAX) {
      return {{fmt::format("`{}` is not a port from 1 to 65535", printable(item))}};
    }
    ports.insert(static_cast<std::uint16_t>(port));
  }
  return std::nullopt;
}

void add_run_flags(Flags& flags, RunOptions& options) {
  SandboxPorts& ports = options.ports;
  flags.section("The sandbox");
  flags.custom(
      "--port", "[localhost:]N",
      [&ports](std::string_view value) {
        constexpr std::string_view kLocal = "localhost:";
        if (!value.starts_with(kLocal)) return add_ports(value, ports.caught);
        return add_ports(value.substr(kLocal.size()), ports.caught_on_loopback);
      },
      "Catch connections to this port, besides 80, 443 and the policy's; can repeat",
      Flags::Repeat::yes);
  flags.custom(
      "--forward", "PORT",
      [&ports](const auto& value) { return add_ports(value, ports.forwarded); },
      "Let the command reach this port of the host's localhost, past the policy; can repeat",
      Flags::Repeat::yes);
  flags.custom(
      "--publish", "PORT",
      [&ports](const auto& value) { return add_ports(value, ports.published); },
      "Let the host reach this port of the command's localhost; can repeat", Flags::Repeat::yes);
  flags.list("--hide", "PATH", options.hidden_paths,
             "Make this file or folder look empty; can repeat");
  flags.text("--learn", "FILE", options.learn_path,
             "Let requests through, and write a policy that allows them to this new file");
  flags.toggle("--no-isolation", options.has_no_isolation,
               "Only set the proxy and CA variables, and confine nothing");
}

std::optional<std::string> find_contradiction(const RunOptions& options) {
  const SandboxPorts& ports = options.ports;
  if (options.command.empty()) {
    return "put the command after `--`, as in: exec-server run --allow a.example -- curl "
           "https://a.example";
  }
  if (options.has_no_isolation && (ports != SandboxPorts() || !options.hidden_paths.empty())) {
    return "--port, --forward, --publish and --hide need the isolation that --no-isolation turns "
           "off";
  }
  if (!options.learn_path.empty() && !options.server.remote.url.empty()) {
    return "--learn must let requests through, so it needs a private server, not --server";
  }
  for (const std::uint16_t port : ports.forwarded) {
    if (ports.published.contains(port)) {
      return fmt::format("port {} cannot be both forwarded and published", port);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> RunOptions::parse(std::vector<std::string> arguments) {
  const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
  if (dashes != arguments.end()) command.assign(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());

  Flags flags("exec-server run",
              "Runs the command that follows `--` with a network whose only way out is an "
              "exec-server.\nOther flags, such as --allow, --policy, --record and --replay, go to "
              "a private server.",
              "Example:\n  exec-server run --allow registry.example -- npm install");
  flags.trailing_words("-- COMMAND [ARG]...");
  add_run_flags(flags, *this);
  server.add_flags(flags);
  if (const auto status = flags.parse(std::move(arguments))) {
    return *status == 0 ? 0 : kRunFailureStatus;
  }
  const auto contradiction = find_contradiction(*this);
  if (!contradiction) return std::nullopt;
  print_error("run", *contradiction);
  return kRunFailureStatus;
}

}  // namespace exec_server::client
