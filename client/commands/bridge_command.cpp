#include "client/commands/bridge_command.h"

#include <fmt/core.h>

#include <csignal>

#include "client/commands/server_flags.h"
#include "client/door/tool_connection.h"
#include "net/listener.h"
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

class Bridge {
 public:
  Bridge(const BridgeOptions& options, const Url& base)
      : options_(options),
        session_(loop_, target_from_flags(options.server)),
        context_{loop_,
                 session_,
                 log_,
                 base,
                 as_timeout(options.max_time),
                 as_timeout(options.idle_timeout)},
        signals_(loop_, {SIGINT, SIGTERM}, [this](int) { stop(); }) {}

  // Throws ConfigError if it cannot start.
  void run() {
    // A wrong address or token shows now, not as a 502 inside some tool.
    session_.connect([this](const std::optional<Error>& error) {
      if (listener_) {
        if (!error) log_.info("connected to the server again");
      } else if (error) {
        throw ConfigError(error->what());
      } else {
        listen();
      }
    });
    loop_.run();
    block_signals();  // a late one must not change the exit status
  }

 private:
  void listen() {
    listener_.emplace(loop_, options_.listen, [this](UniqueFd socket, bool is_last_resort) {
      accept(std::move(socket), is_last_resort);
    });
    context_.authority = TcpEndpoint{options_.listen.address, listener_->port()}.to_string();
    write_all(STDOUT_FILENO, fmt::format("http://{}\n", context_.authority));
  }

  void accept(UniqueFd socket, bool is_last_resort) {
    std::optional<Error> refusal;
    if (is_last_resort) {
      refusal.emplace(ErrorKind::overloaded, "the bridge is out of file descriptors", false);
    } else if (connections_.size() >= options_.max_connections) {
      refusal.emplace(
          ErrorKind::overloaded,
          fmt::format("the bridge has reached --max-connections {}", options_.max_connections),
          false);
    }
    const auto place = connections_.emplace(connections_.end());
    place->emplace(context_, std::move(socket), std::move(refusal),
                   [this, place] { connections_.erase(place); });
  }

  void stop() {
    listener_.reset();
    connections_.clear();
    session_.close([this] { loop_.stop(); });
  }

  const BridgeOptions& options_;
  EventLoop loop_;
  Log log_;
  ClientSession session_;
  BridgeContext context_;
  std::list<std::optional<ToolConnection>> connections_;
  std::optional<Listener> listener_;
  SignalWatch signals_;
};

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
    Bridge(options, *options.base).run();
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
