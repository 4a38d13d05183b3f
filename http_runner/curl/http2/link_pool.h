#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "http_runner/curl/http2/http1_origins.h"
#include "http_runner/curl/http2/link.h"
#include "http_runner/stage.h"

namespace exec_server {

// The links of one loop.
class LinkPool {
 public:
  LinkPool(CurlStage& stage, std::size_t max_sockets);

  // Null if the call is to go over HTTP/1.1. Not from inside a libcurl callback.
  std::unique_ptr<Link::Seat> find_seat(const StageInput& input, Link::Wish wish,
                                        Link::Seat::Holder& holder);
  void on_handshake(const Url& origin, bool is_http2) { http1_origins_.note(origin, !is_http2); }
  // Such calls go over HTTP/1.1 for a while.
  void shun(const Link::Key& key);

  void act_if_due();
  void retire_all();
  void close_unused();

 private:
  bool is_shunned(const Link::Key& key);
  bool make_room();

  CurlStage& stage_;
  std::size_t max_links_;
  Http1Origins http1_origins_;
  std::deque<std::pair<Link::Key, TimePoint>> shunned_;  // each until then
  std::vector<std::unique_ptr<Link>> links_;
};

}  // namespace exec_server
