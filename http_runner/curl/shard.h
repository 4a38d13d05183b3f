#pragma once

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
    virtual void on_done(CURLcode result) = 0;

   protected:
    ~Member() = default;
  };

  static constexpr std::size_t kCapacity = 100;

  // `on_idle` is called after `idle_time` with no transfer, and may destroy the shard.
  Shard(EventLoop& loop, SocketPoller& poller, ShareHandle tls_sessions, Duration idle_time,
        std::function<void(Shard&)> on_idle);
  ~Shard();

  // Neither may be called from inside a libcurl callback.
  // With `is_tight`, a new connection takes the place of an idle one.
  bool add(CURL* easy, bool is_tight);
  void remove(CURL* easy);

  // It takes no more transfers, and is idle as soon as those that it has are gone.
  void retire();

  std::size_t size() const { return size_; }
  bool is_retired() const { return is_retired_; }
  bool has_room() const { return size_ < kCapacity && !is_retired_; }

 private:
  static int on_socket(CURL* easy, curl_socket_t fd, int what, void* self, void* socket_data);
  static int on_timer(CURLM* multi, long milliseconds, void* self);

  void on_socket_ready(int fd, std::uint32_t epoll_events) override;
  void act(curl_socket_t fd, int events);

  SocketPoller& poller_;
  ShareHandle tls_sessions_;
  std::size_t size_ = 0;
  bool is_retired_ = false;
  Duration idle_time_;
  Timer idle_timer_;
  Timer act_later_;
  Deferred act_soon_;
  MultiHandle multi_;
};

}  // namespace exec_server
