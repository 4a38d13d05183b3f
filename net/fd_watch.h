#pragma once

#include <functional>
#include <memory>

#include "net/event_loop.h"

namespace exec_server {

// Waits for a descriptor that someone else owns to become readable.
class FdWatch {
 public:
  FdWatch(EventLoop& loop, int fd, std::function<void()> on_readable);
  ~FdWatch();

  // Calls back once: soon, if the descriptor is readable already.
  void wait();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace exec_server
