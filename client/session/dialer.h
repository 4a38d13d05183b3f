#pragma once

#include <functional>
#include <memory>

#include "client/session/server_target.h"
#include "net/event_loop.h"
#include "support/file.h"

namespace exec_server::client {

// Opens a socket to the server, trying each of its addresses in turn. Destroying it gives up.
class Dialer {
 public:
  // Called once, from the loop. It may destroy the dialer.
  using OnDone = std::function<void(Result<UniqueFd>)>;

  Dialer(EventLoop& loop, const ServerTarget& target, OnDone on_done);
  ~Dialer();

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace exec_server::client
