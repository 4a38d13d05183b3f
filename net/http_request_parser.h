#pragma once

#include <memory>
#include <optional>
#include <string>

#include "protocol/headers.h"
#include "support/buffer.h"
#include "support/result.h"

namespace exec_server {

// A request that a client made of us.
struct IncomingRequest {
  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  bool lists(std::string_view header, std::string_view item) const;
  bool asks_for_websocket() const;

  std::string method;
  std::string target;  // without `origin`
  std::string origin;  // such as "http://a.example", if the target came in absolute form
  Headers headers;
  bool is_http_1_0 = false;
  bool keeps_alive = false;
  std::optional<std::uint64_t> content_length;
  Buffer body;
};

struct MalformedRequest {
  int status = 400;
  std::string message;
  std::string detail;  // for the log
};

// Reads one HTTP/1 request with Beast's parser. No I/O.
class HttpRequestParser {
 public:
  static constexpr std::size_t kMaxHeadSize = 48 * 1024;

  HttpRequestParser();
  ~HttpRequestParser();

  // Returns how much of `input` it used. It stops at the end of the head, and of the body.
  Result<std::size_t, MalformedRequest> feed(std::string_view input);

  bool has_head() const;
  bool is_done() const;
  IncomingRequest& request() { return request_; }

 private:
  struct Impl;

  std::optional<MalformedRequest> take_head();
  void split_absolute_form();

  std::unique_ptr<Impl> impl_;
  IncomingRequest request_;
};

// The status line and the headers, without the empty line. An empty `phrase` means the usual one.
std::string format_response_head(int status, std::string_view phrase, const Headers& headers);

// "Not Found" for 404.
std::string_view reason_phrase(int status);

}  // namespace exec_server
