#pragma once

#include <functional>
#include <memory>

#include "net/event_loop.h"
#include "protocol/url.h"
#include "support/file.h"

namespace exec_server {

// Connects to `socket_path`, or else to each address of `url` in turn. Destroying it gives up.
class Dialer {
 public:
  // Called once, from the loop. It may destroy the dialer.
  using OnDone = std::function<void(Result<UniqueFd>)>;

  Dialer(EventLoop& loop, const std::string& socket_path, const Url& url, OnDone on_done);
  ~Dialer();

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace exec_server
