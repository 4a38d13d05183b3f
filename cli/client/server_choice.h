#pragma once

#include "cli/client/target_flags.h"
#include "client/session/server_process.h"
#include "net/fd_watch.h"

namespace exec_server::client {

// `--server URL`, or else the flags of a private server.
struct ServerChoice {
  void add_flags(Flags& flags);  // every word that `flags` does not know goes to `arguments`

  ClientOptions remote;
  std::vector<std::string> arguments;
};

// The server that was chosen. A private one runs until stop(), or until we end in any way.
class ChosenServer {
 public:
  // Throws Error: `configuration` for a mistake in the flags, and otherwise `unavailable`. A
  // private server has said on stderr why it did not start.
  explicit ChosenServer(const ServerChoice& choice);

  const ServerTarget& target() const { return target_; }
  bool is_private() const { return process_.has_value(); }

  // These do nothing for a remote server.
  void signal(int signal) const;
  void watch(EventLoop& loop, std::function<void()> on_gone);  // stop() must precede the loop's end
  int stop();                                                  // returns its exit status

 private:
  ServerTarget target_;
  std::optional<ServerProcess> process_;
  std::optional<FdWatch> watch_;
};

}  // namespace exec_server::client
