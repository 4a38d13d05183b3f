#include "cli/client/run_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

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

Flags::Problem add_path(const std::string& text, bool must_exist, std::vector<std::string>& paths) {
  // A shell leaves the tilde in --read=~/notes.
  const std::string path = text == "~" || text.starts_with("~/") ? policy::expand_path(text) : text;
  if (path.empty()) return {{"the path is empty"}};
  if (must_exist && ::access(path.c_str(), F_OK) != 0) {
    return {{fmt::format("cannot open {}: {}", printable(path), describe_errno(errno))}};
  }
  paths.push_back(std::filesystem::absolute(path));
  return std::nullopt;
}

Flags::Problem add_variables(std::string_view list, std::vector<std::string>& names) {
  if (list.find('=') != std::string_view::npos)
    return {{"it takes a variable's name, and no value"}};
  for (const std::string_view name : split_list(list)) {
    names.emplace_back(name);
  }
  return std::nullopt;
}

void add_file_flags(Flags& flags, RunOptions& options) {
  policy::SandboxTable& grants = options.grants;
  const auto add = [&](const char* name, std::vector<std::string>& paths, const std::string& help) {
    const bool must_exist = &paths != &grants.hide;
    flags.custom(
        name, "PATH",
        [&paths, must_exist](const auto& text) { return add_path(text, must_exist, paths); },
        help + "; can repeat", Flags::Repeat::yes);
  };
  add("--read", grants.read, "Let the command read this file or folder");
  add("--write", grants.write, "Let the command change this file or folder");
  add("--socket", grants.socket, "Let the command connect to this Unix socket");
  add("--hide", grants.hide, "Make this file or folder look empty");
  flags.custom(
      "--env", "NAME", [&grants](const auto& list) { return add_variables(list, grants.env); },
      "Leave the command this variable, though it holds a credential; can repeat",
      Flags::Repeat::yes);
  flags.toggle("--unconfined", options.is_unconfined,
               "Guard only the network, and leave the command your files, sockets and variables");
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
      "Catch this port of localhost, or any other where the kernel cannot catch all; can repeat",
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
  add_file_flags(flags, options);
  flags.text("--learn", "FILE", options.learn_path,
             "Let requests through, and write a policy that allows them to this new file");
  flags.text("--label", "NAME", options.label,
             "The client's name, in the audit log, in `watch` and for a rule's `clients`");
  flags.toggle("--no-isolation", options.has_no_isolation,
               "Only set the proxy and CA variables, and confine nothing");
  flags.section("Cassettes");
  flags.text("--cassettes", "DIR", options.cassette_folder,
             "Let the command choose a recording in this folder for each of its tests");
  flags.toggle("--replay-only", options.is_replay_only,
               "Let no cassette record or fetch, whatever mode a test asks for");
}

std::optional<std::string> find_contradiction(const RunOptions& options) {
  const SandboxPorts& ports = options.ports;
  if (options.command.empty()) {
    return "put the command after `--`, as in: exec-server run --allow a.example -- curl "
           "https://a.example";
  }
  if (options.has_no_isolation && (ports != SandboxPorts() || !options.grants.hide.empty())) {
    return "--port, --forward, --publish and --hide need the isolation that --no-isolation turns "
           "off";
  }
  if (!options.learn_path.empty() && !options.server.remote.url.empty()) {
    return "--learn must let requests through, so it needs a private server, not --server";
  }
  if (!options.cassette_folder.empty() && !options.server.remote.url.empty())
    return "--cassettes needs a private server, because a shared one opens no file for a client";
  if (!options.label.empty() && !options.server.remote.url.empty())
    return "--label needs a private server; a shared one takes the name from your token";
  if (options.is_replay_only && options.cassette_folder.empty())
    return "--replay-only needs --cassettes";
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

  Flags flags(
      "exec-server run",
      "Runs the command that follows `--` in a sandbox. It can write only to its project, gets "
      "none of your credentials, and reaches the network only through an exec-server.\nOther "
      "flags, such as --preset, --allow, --policy, --record and --replay, go to a private server.",
      "Example:\n  exec-server run --preset npm -- npm install");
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
