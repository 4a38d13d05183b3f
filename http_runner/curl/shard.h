#pragma once

#include <deque>
#include <string>
#include <unordered_set>

#include "http_runner/curl/handles.h"
#include "http_runner/curl/socket_poller.h"

namespace exec_server {

// One multi handle on the loop, with its pool of connections. libcurl walks the whole pool for
// each request, so thousands of transfers are spread over many small shards.
class Shard final : SocketPoller::Watcher {
 public:
  // An easy handle's CURLOPT_PRIVATE points to one.
  class Member {
   public:
    static Member& of(CURL* easy);

    virtual void on_done(CURLcode result) = 0;

   protected:
    ~Member() = default;
  };

  static constexpr std::size_t kCapacity = 100;

  // With an `owner`, its connections are that asker's alone.
  // `on_idle` is called after `idle_time` with no transfer, and may destroy the shard.
  Shard(EventLoop& loop, SocketPoller& poller, std::string_view owner, Duration idle_time,
        std::function<void(Shard&)> on_idle);
  ~Shard();

  // Neither may be called from inside a libcurl callback.
  // With `is_tight`, a new connection takes the place of an idle one.
  bool add(CURL* easy, bool is_tight);
  void remove(CURL* easy);

  // Makes libcurl do now what it would at the end of the turn.
  void act_if_due();
  // Runs the transfers of a connection as if it had input.
  void act_on(int socket) { act(socket, CURL_CSELECT_IN); }
  // Notes a "host:port" that a transfer puts in libcurl's address cache. Returns one to take out.
  std::optional<std::string> remember_name(const std::string& name);

  // It takes no more transfers, and is idle as soon as those that it has are gone.
  void retire();

  std::size_t size() const { return size_; }
  bool is_retired() const { return is_retired_; }
  bool is_private() const { return !owner_.empty(); }
  bool has_room_for(std::string_view owner) const {
    return size_ < kCapacity && !is_retired_ && owner == owner_;
  }

 private:
  static int on_socket(CURL* easy, curl_socket_t fd, int what, void* self, void* socket_data);
  static int on_timer(CURLM* multi, long milliseconds, void* self);

  void on_socket_ready(int fd, std::uint32_t epoll_events) override;
  void act(curl_socket_t fd, int events);

  SocketPoller& poller_;
  std::string owner_;
  std::unordered_set<std::string> names_;
  std::deque<const std::string*> names_by_age_;
  bool is_due_ = false;
  std::size_t size_ = 0;
  bool is_retired_ = false;
  Duration idle_time_;
  Timer idle_timer_;
  Timer act_later_;
  Deferred act_soon_;
  MultiHandle multi_;
};

}  // namespace exec_server
