#pragma once

#include <functional>

#include "net/event_loop.h"

namespace exec_server {

void return_free_memory();

// The allocator keeps freed memory while there is work, because fresh pages cost more than all
// else in a large transfer. This gives it back to the system afterwards. It changes settings of the
// whole process, so it is not for the library.
class MemoryTrimmer {
 public:
  // `on_trim` frees caches first.
  MemoryTrimmer(EventLoop& loop, std::function<void()> on_trim);

  void notice_activity();

 private:
  void trim();

  std::function<void()> on_trim_;
  int rounds_left_ = 0;
  Timer timer_;
};

}  // namespace exec_server
