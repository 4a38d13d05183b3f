#pragma once

#include <functional>

#include "net/event_loop.h"

namespace exec_server {

// Notices that the machine at the other end of a TCP socket has stopped answering. Keep-alive
// does that only while nothing waits to be sent, and TCP_USER_TIMEOUT would also drop a live peer
// that does not read. So this asks the kernel whether its packets get answers.
class PeerWatch {
 public:
  static constexpr auto kPatience = std::chrono::minutes(2);
  enum class Loss { silent, reset };

  // `on_lost` is called once, and may destroy the watch. It never is for a Unix socket.
  PeerWatch(EventLoop& loop, int socket, std::function<void(Loss)> on_lost,
            Duration patience = kPatience);

  void stop() { timer_.cancel(); }

 private:
  void check();

  int socket_;
  std::function<void(Loss)> on_lost_;
  Duration patience_;
  bool was_suspect_ = false;
  Timer timer_;
};

}  // namespace exec_server
