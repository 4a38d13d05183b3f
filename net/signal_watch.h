#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "net/event_loop.h"

namespace exec_server {

// Delivers signals on the loop for as long as it lives.
class SignalWatch {
 public:
  SignalWatch(EventLoop& loop, std::initializer_list<int> signals,
              std::function<void(int)> on_signal);
  ~SignalWatch();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace exec_server
