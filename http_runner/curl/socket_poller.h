#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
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
  void on_opened(int fd, std::size_t asker);
  void on_closing(int fd);

  // No events means "stop watching". Returns false if the kernel refuses.
  bool watch(int fd, std::uint32_t epoll_events, Watcher& watcher);

  // It tells a socket from a later one with the same number.
  std::uint32_t generation_of(int fd) { return entry(fd).generation; }
  bool is_watched(int fd, std::uint32_t generation) {
    return entry(fd).generation == generation && entry(fd).wanted != 0;
  }

  // When the socket that is being served was taken up. It saves reading the clock for each header.
  TimePoint served_at() const { return served_at_ ? *served_at_ : Clock::now(); }

  // What the requests on a connection share with the poller.
  struct Use {
    bool is_reader_paused = false;  // and its transfer will stop writing if the peer has gone
    int unread = 0;                 // when a write last failed
    int failed_writes = 0;          // since anything was read
    bool may_have_more = false;     // libcurl has stopped reading at the end of a full TLS record
  };

  // A request's use of a connection, which over HTTP/2 it may share with others.
  struct Claim {
    bool is_shared() const { return hold.use_count() > 2; }  // the poller has one too

    int fd = -1;
    bool was_idle = false;  // it has carried requests before, and carries none now
    std::shared_ptr<Use> hold;
  };
  // For a request that is about to go out, whose transfer has `opened` those sockets.
  Claim claim(const Ends& ends, std::size_t asker, std::span<const int> opened);

  // Null unless a request has claimed the socket.
  Use* use_of(int fd);

  // The request that libcurl is about to write leaves with the next few, or at the end of the turn.
  void gather_writes(int fd);

 private:
  struct Entry {
    Watcher* watcher = nullptr;
    std::uint32_t wanted = 0;
    std::uint32_t registered = 0;
    std::uint32_t generation = 0;  // tells an event for a closed socket from one for its successor
    bool is_tracked = false;
    bool is_corked = false;
    std::optional<Ends> ends;   // once it has carried a request
    std::shared_ptr<Use> hold;  // shared with its claims
    std::size_t asker = 0;
    std::uint64_t last_served = 0;
  };

  struct Ready {
    int fd;
    std::uint32_t generation;
    std::uint32_t events;
    std::size_t asker;
    std::size_t rank = 0;
  };

  Entry& entry(int fd);
  bool register_wanted(int fd);
  void forget(int fd);
  void uncork();
  void collect_ready();
  void serve(const Ready& ready);
  void dispatch();

  UniqueFd epoll_;
  std::vector<Entry> entries_;  // by descriptor

  std::unordered_multimap<int, int> by_local_port_;
  std::vector<epoll_event> events_;
  std::vector<Ready> ready_;
  std::uint64_t served_ = 0;
  std::optional<TimePoint> served_at_;
  bool has_backlog_ = false;
  FdWatch watch_;
  Deferred wait_again_;
  std::vector<int> corked_;
  int gathered_ = 0;
  Deferred uncork_;
};

// Whether the socket has bytes, its end or an error to report.
bool has_input(int fd);
bool has_hung_up(int fd);

}  // namespace exec_server
