#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "sandbox/environment.h"
#include "sandbox/files/mounts.h"
#include "sandbox/network/links.h"
#include "sandbox/process/control_channel.h"

namespace exec_server::client {

// The place where one command runs, as seen from outside: a process of ours, the init, with the
// command as its child. Methods throw ConfigError. Destroying it ends every process inside.
class Sandbox {
 public:
  // Call it first: there must be no other thread yet, and the command inherits the limits and
  // signal settings of this moment. Without isolation there are no namespaces.
  Sandbox(std::vector<std::string> command, bool is_isolated);
  Sandbox(const Sandbox&) = delete;
  ~Sandbox();

  // A non-blocking socket that belongs to the sandbox's network, or an errno.
  Result<UniqueFd, int> make_socket(NetworkSide side, int domain, int type);
  // Whether the gateway's kCatchAllPort gets the connections to every other.
  bool catches_all_ports();

  // Keeps an inherited descriptor from the command. A standard one becomes /dev/null.
  void withhold(int descriptor);
  // `folder` is the RunFolder's path. With a `view`, the command is confined.
  void prepare(const std::string& folder, const std::vector<ViewEntry>& view,
               const std::vector<FileCover>& covers, const VariableChanges& variables);
  void cover_sockets(const std::vector<std::string>& paths);
  void start();
  // Returns once no process is left inside.
  void end();

  void pass_on(int signal, bool is_from_terminal);

  // Returns once events() tells the command's present state. It never throws.
  void catch_up();
  // Has a `command_changed` whenever the command stops, continues or ends.
  const ControlChannel& events() const { return events_; }

 private:
  void ask(const ControlMessage& request);

  ControlChannel requests_;
  ControlChannel events_;
  pid_t init_ = 0;
};

}  // namespace exec_server::client
