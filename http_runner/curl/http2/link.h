#pragma once

#include <functional>
#include <list>
#include <string>

#include "http_runner/curl/http2/session_watch.h"
#include "http_runner/curl/http2/sharing.h"
#include "http_runner/curl/shard.h"

namespace exec_server {

class CurlStage;

// One asker's connection to one origin, on which HTTP/2 was offered. It has a shard to itself, and
// no transfer may dial there a second time, so we choose which calls share it and libcurl does not.
class Link final : SessionWatch, SocketPoller::Watcher {
 public:
  class Seat;

  struct Key {
    bool operator==(const Key&) const = default;

    std::string client;
    std::string asker;
    std::string origin;
    std::string proxy;
  };

  struct Wish {
    bool may_reuse = true;
    bool may_share = true;
    bool may_wait = true;
  };

  // `on_done` is called once it is of no more use, and may destroy it.
  Link(CurlStage& stage, Key key, std::function<void(Link&)> on_done);
  ~Link() override;

  bool has_room_for(Wish wish) const;
  // The calls that it has run to their end, and it takes no others.
  void retire();

  const Key& key() const { return key_; }
  Shard& shard() { return shard_; }
  bool is_retired() const { return sharing_.is_retired(); }
  bool is_unused() const { return seats_.empty(); }
  TimePoint unused_since() const { return unused_since_; }

 private:
  void on_frame(std::uint32_t max_streams) override;
  void on_session_over() override { retire(); }
  void on_socket_ready(int fd, std::uint32_t epoll_events) override;

  void release_waiters();
  void on_seat_left();
  void watch_if_idle();
  void run_idle();

  CurlStage& stage_;
  Key key_;
  Sharing sharing_;
  std::list<Seat*> seats_;  // the first to come is first
  int socket_ = -1;
  TimePoint unused_since_;
  Timer end_wait_;
  Deferred flush_;
  Shard shard_;
};

// A call's place on a link, for one attempt.
class Link::Seat {
 public:
  class Holder : public SessionWatch::Stream::Reader {
   public:
    virtual void on_wait_over() = 0;  // perhaps from inside libcurl

   protected:
    ~Holder() = default;
  };

  Seat(Link& link, Holder& holder, Wish wish);
  Seat(const Seat&) = delete;
  ~Seat();

  const Key& key() const { return link_.key_; }
  bool is_waiting() const { return state_ == State::waiting; }
  bool is_lost() const { return state_ == State::turned_away || link_.is_retired(); }
  bool may_dial() const { return link_.sharing_.may_dial(); }
  bool was_shared() const { return link_.sharing_.has_carried_several(); }

  // Null if libcurl cannot take the handle.
  Shard* add(CURL* easy);
  void on_request(int socket, bool is_http2);
  void on_given_up(bool has_timed_out);
  void update_window();
  void retire_link() { link_.retire(); }

  // Whether a request has left over HTTP/2.
  bool has_stream() const { return stream_.has_value(); }
  const SessionWatch::Stream& stream() const { return *stream_; }

 private:
  friend class Link;

  enum class State : std::uint8_t { waiting, admitted, turned_away };

  Link& link_;
  Holder& holder_;
  bool may_share_;
  State state_;
  std::list<Seat*>::iterator place_;
  std::optional<SessionWatch::Stream> stream_;
};

}  // namespace exec_server
