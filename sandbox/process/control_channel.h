#pragma once

#include <optional>
#include <string>
#include <utility>

#include "support/file.h"

namespace exec_server::client {

// What `run` and the sandbox's first process, its init, tell one another.
struct ControlMessage {
  enum class Kind : int {
    // To the init, with no reply.
    set_variable,    // `text` is NAME=VALUE
    unset_variable,  // `text` is NAME
    own_folder,      // `text` is the path of the RunFolder
    cover,           // `text` is the target, a NUL and the source
    view_entry,      // the same for its path and source; `number` is its kind
    cover_socket,    // `text` is its path
    withhold,        // `number` is a descriptor
    make_network,
    signal,  // `number`; `detail` is 1 if the terminal sent it
    // To the init, which replies.
    inside_socket,   // `number` is the domain and `detail` the type
    gateway_socket,  // likewise
    ask_of_ports,    // the reply's `number` is 1 if all are caught
    prepare,
    start,
    catch_up,  // the reply follows every event that is due
    // Replies.
    done,    // for a socket: `descriptor`, or else an errno in `number`
    failed,  // `text` says why
    // From the init, on a channel of their own. `number` is as from waitpid().
    command_changed,
  };

  Kind kind = Kind::done;
  int number = 0;
  int detail = 0;
  std::string text;
  UniqueFd descriptor;
};

// One end of a socket pair that carries whole messages. Both methods block.
class ControlChannel {
 public:
  static std::pair<ControlChannel, ControlChannel> make_pair();  // throws ConfigError

  // A peer that has gone shows in receive(). Throws ConfigError for text of more than 64 KiB.
  void send(const ControlMessage& message) const;
  // Empty once the peer has gone.
  std::optional<ControlMessage> receive() const;
  bool is_readable() const;

  int descriptor() const { return socket_.get(); }
  void close() { socket_.reset(); }

 private:
  UniqueFd socket_;
};

}  // namespace exec_server::client
