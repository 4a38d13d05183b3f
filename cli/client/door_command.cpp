#include "cli/client/door_command.h"

#include <csignal>

#include "net/signal_watch.h"
#include "support/boundary.h"
#include "support/process.h"

namespace exec_server::client {

void DoorFlags::add_flags(Flags& flags, const std::string& listen_help) {
  const auto take_listen = [this](const std::string& value) -> Flags::Problem {
    constexpr std::string_view kScheme = "http://";
    std::string_view address = value;
    if (address.starts_with(kScheme)) address.remove_prefix(kScheme.size());
    if (address.ends_with('/')) address.remove_suffix(1);
    const auto endpoint = TcpEndpoint::parse(address);
    if (!endpoint) return {{"expected IP:PORT or http://IP:PORT, such as 127.0.0.1:8080"}};
    listen = *endpoint;
    return std::nullopt;
  };
  flags.custom("--listen", "[http://]IP:PORT", take_listen,
               listen_help + " (default: 127.0.0.1 and a free port)");
  flags.duration("--max-time", max_time, "Limit on each whole request (default: none)");
  flags.duration("--idle-timeout", idle_timeout,
                 "Limit on silence from the origin (default: none)");
  flags.count("--max-connections", max_connections, "Limit on connections from tools");
}

DoorOptions DoorFlags::options(const std::string& name) const {
  return {name, as_timeout(max_time), as_timeout(idle_timeout), max_connections};
}

void serve_door(EventLoop& loop, const ServerTarget& target, const DoorOptions& options,
                UniqueFd listening, const DoorRoute& route, const std::function<void()>& on_open) {
  Log log;
  ClientSession session(loop, target);
  std::optional<Door> door;
  std::optional<exec_server::Error> failure;
  const SignalWatch signals(loop, {SIGINT, SIGTERM}, [&](int) {
    door.reset();
    session.close([&] { loop.stop(); });
  });
  // A wrong address or token shows now, not as a 502 inside some tool.
  session.connect([&](const std::optional<Error>& error) {
    if (door && !error) log.info("connected to the server again");
    if (door) return;
    failure = error ? exec_server::Error{error->what()} : contain([&] {
      door.emplace(loop, session, log, options).listen(std::move(listening), route);
      on_open();
    });
    if (failure) loop.stop();
  });
  loop.run();
  if (failure) throw ConfigError(failure->message);
  block_signals();  // a late one must not change the exit status
}

int run_door_command(std::string_view name, const std::function<int()>& serve) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGUSR1, SIG_IGN);  // as in a server that has nothing to confirm
  raise_descriptor_limit();
  try {
    return serve();
  } catch (const Error& error) {
    print_error(name, error.what());
    return error.kind() == ErrorKind::configuration ? kUsageStatus : 1;
  } catch (const ConfigError& error) {
    print_error(name, error.what());
    return 1;
  }
}

}  // namespace exec_server::client
