#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "net/fd_watch.h"
#include "protocol/ip_address.h"
#include "support/file.h"

namespace exec_server {

// Watches libcurl's sockets in an epoll set of their own, which the loop sees as one descriptor.
// libcurl stops and restarts watching a kept-alive socket for every request. Here the socket
// stays registered until it fires unwanted, which saves three system calls a request.
class SocketPoller {
 public:
  class Watcher {
   public:
    virtual void on_socket_ready(int fd, std::uint32_t epoll_events) = 0;

   protected:
    ~Watcher() = default;
  };

  // What tells one TCP connection of ours from another.
  struct Ends {
    bool operator==(const Ends&) const = default;

    IpAddress peer;
    int peer_port = 0;
    int local_port = 0;
  };

  explicit SocketPoller(EventLoop& loop);

  // Only a socket whose closing we hear of can be left registered.
  void on_opened(int fd);
  void on_closing(int fd);

  // No events means "stop watching". Returns false if the kernel refuses.
  bool watch(int fd, std::uint32_t epoll_events, Watcher& watcher);

  // Shuts the connection if its peer was seen to close it while nobody was watching.
  bool shut_if_hung_up(const Ends& ends);

 private:
  struct Entry {
    Watcher* watcher = nullptr;
    std::uint32_t wanted = 0;
    std::uint32_t registered = 0;
    std::uint32_t generation = 0;  // tells an event for a closed socket from one for its successor
    bool is_tracked = false;
  };

  Entry& entry(int fd);
  bool register_wanted(int fd);
  void dispatch();

  UniqueFd epoll_;
  std::vector<Entry> entries_;   // by descriptor
  std::map<int, Ends> hung_up_;  // likewise
  FdWatch watch_;
  Deferred wait_again_;
};

}  // namespace exec_server
