#pragma once

#include <curl/curl.h>

#include <functional>
#include <vector>

#include "http_runner/curl/socket_poller.h"

namespace exec_server {

// Before 8.16, libcurl's timer for trying the other address family still fires once the first has
// connected. It then runs all the overdue handshakes of a burst in one go, past everyone's turn.
// So that timer is put out of reach, and for a name with several addresses this does its work.
class DialWatch {
 public:
  static bool is_needed();

  // `dial_both_families` is called if the first stays silent, and may destroy this.
  DialWatch(EventLoop& loop, SocketPoller& poller, CURL* easy,
            std::function<void()> dial_both_families);

  // `socket` is negative if the address was passed over.
  void on_dial(int socket);
  void on_connected() { timer_.cancel(); }

 private:
  void look();

  SocketPoller& poller_;
  CURL* easy_;
  std::function<void()> dial_both_families_;  // null if there is no other family to wait for
  TimePoint started_ = Clock::now();
  int socket_ = -1;
  std::uint32_t generation_ = 0;
  Timer timer_;
};

bool has_both_families(const std::vector<IpAddress>& addresses);

}  // namespace exec_server
