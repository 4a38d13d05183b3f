#pragma once

#include "net/http_connection.h"
#include "protocol/jsonrpc.h"

namespace exec_server {

// Why a request is turned away at the level of HTTP.
struct Rejection {
  // Overload and shutdown: 503.
  static Rejection from(const Failure& failure);

  int status = 400;
  std::string message;
  std::optional<ErrorKind> kind;
  Headers headers;
};

// Answers the current request of an HTTP connection, in the few shapes that we use.
class Responder {
 public:
  Responder(EventLoop& loop, HttpConnection& http);

  // Headers for whatever the answer turns out to be.
  void set_common_headers(Headers headers) { common_ = std::move(headers); }

  void send(int status, Headers headers = {}, Buffer body = {});
  void send_json(int status, Buffer body, Headers headers = {});
  void refuse(const Rejection& refusal);

  // Server-sent events, with a comment every 15 s to keep middleboxes awake.
  void begin_events(Headers headers = {});
  void send_event(const std::shared_ptr<const Buffer>& message);
  void end_events();

  const HttpConnection& http() const { return http_; }

 private:
  HttpConnection& http_;
  Headers common_;
  Timer keep_alive_;
};

// An answer that takes a while. It is destroyed when it has been sent or the client has gone.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual void on_sent() = 0;
  virtual void shut_down() {}
};

}  // namespace exec_server
