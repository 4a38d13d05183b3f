#pragma once

#include "cli/client/target_flags.h"
#include "door/door.h"

// What `bridge` and `proxy` have in common.
namespace exec_server::client {

struct DoorFlags {
  void add_flags(Flags& flags, const std::string& listen_help);
  DoorOptions options(const std::string& name) const;

  TcpEndpoint listen{.address = {.bytes = {127, 0, 0, 1}}};
  Duration max_time{};
  Duration idle_timeout{};
  std::size_t max_connections = 1000;
};

// Connects to the server, calls `on_open`, and serves until SIGINT, SIGTERM or the loop's stop().
// Throws ConfigError if it cannot start.
void serve_door(EventLoop& loop, const ServerTarget& target, const DoorOptions& options,
                UniqueFd listening, const DoorRoute& route, const std::function<void()>& on_open);

// Returns the exit status of `serve`, or that of the error that it throws, which is printed.
int run_door_command(std::string_view name, const std::function<int()>& serve);

}  // namespace exec_server::client
