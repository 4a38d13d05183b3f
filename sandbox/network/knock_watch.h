#pragma once

#include <functional>

#include "net/fd_watch.h"
#include "net/listener.h"

namespace exec_server::client {

// Hears of each attempt to open a TCP connection through the gateway. The kernel refuses one to a
// port that is not caught, and without this the user would never learn why.
class KnockWatch {
 public:
  using OnKnock = std::function<void(const TcpEndpoint& dialled)>;

  // `socket` is a raw TCP socket in the gateway. Throws ConfigError.
  KnockWatch(EventLoop& loop, UniqueFd socket, OnKnock on_knock);

  void take_waiting();

 private:
  UniqueFd socket_;
  OnKnock on_knock_;
  FdWatch watch_;
};

}  // namespace exec_server::client
