#pragma once

#include <optional>
#include <string>

#include "tests/common/http_message.h"

namespace exec_server::test {

// One HTTP/1.1 connection, which sends what it is told to and hides nothing of the answer.
class HttpClient {
 public:
  // Takes any URL that dial() does, so a server's ws:// URL will do.
  explicit HttpClient(const std::string& url, const std::string& ca_file = {});

  // Adds Host, and Content-Length for a body or a POST, unless `headers` has the like.
  void send(const std::string& method, const std::string& target, Fields headers = {},
            std::string_view body = {});

  HttpResponse read_head(Duration limit = patience);
  // The next piece of the body; empty at its end. A body that is cut short throws Closed.
  std::string read_piece(Duration limit = patience) { return body_.read_piece(stream_, limit); }
  std::string read_body() { return body_.read_rest(stream_); }
  bool body_finished() const { return body_.finished(); }
  HttpResponse read_response();

  // The data of the next server-sent event; nothing at the end of the body.
  std::optional<std::string> read_event(Duration limit = patience);
  // The two halves of read_event(), for a caller that watches several connections.
  void buffer_events(Duration limit = patience) { events_ += read_piece(limit); }
  std::optional<std::string> take_buffered_event();

  HttpResponse request(const std::string& method, const std::string& target, Fields headers = {},
                       std::string_view body = {});
  HttpResponse get(const std::string& target, Fields headers = {});
  HttpResponse post_json(const std::string& target, std::string_view body, Fields headers = {});

  ByteStream& stream() { return stream_; }

 private:
  ByteStream stream_;
  std::string authority_;
  bool sent_head_request_ = false;
  BodyReader body_;
  std::string events_;
};

}  // namespace exec_server::test
