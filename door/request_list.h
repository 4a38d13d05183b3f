#pragma once

#include <deque>
#include <memory>

#include "net/http_request_parser.h"
#include "protocol/url.h"

namespace exec_server::client {

// What tools have asked, as they asked it, for a test to look at. No I/O.
class RequestList {
 public:
  struct Item {
    std::string method;
    std::string url;
    Headers headers;
    Buffer body;
    bool is_cut = false;
  };

  // The result expires with clear(), or at once if the list is full.
  std::weak_ptr<Item> add(const Url& url, const IncomingRequest& request);
  void add_body(const std::weak_ptr<Item>& item, std::string_view bytes);
  void clear() { *this = {}; }

  Buffer to_json() const;

 private:
  std::deque<std::shared_ptr<Item>> items_;
  std::size_t head_bytes_ = 0;
  std::size_t body_bytes_ = 0;
  std::size_t left_out_ = 0;
};

}  // namespace exec_server::client
