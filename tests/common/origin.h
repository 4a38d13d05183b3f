#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/common/http_message.h"

namespace exec_server::test {

// One request at an origin, and the means to answer it. Its connection goes on to the next request
// when the handler returns; for an exchange from Origin::next(), after respond(), end() or its
// destruction.
class Exchange {
 public:
  struct Connection;
  Exchange(HttpRequest request, std::shared_ptr<Connection> connection);
  Exchange(Exchange&&) noexcept = default;
  ~Exchange();

  const HttpRequest& request() const { return request_; }

  // A whole response, with its Content-Length.
  void respond(int status, std::string_view body = {}, Fields headers = {});

  // A chunked response, a step at a time.
  void begin(int status = 200, Fields headers = {});
  void chunk(std::string_view bytes);
  void end();

  // Exactly these bytes.
  void write(std::string_view bytes) { stream().write(bytes); }
  void close();
  void reset() { stream().reset(); }

  // Whether the peer hangs up.
  bool closes_within(Duration limit = patience) { return stream().closes_within(limit); }

  // Passes bytes both ways between the peer and `url`, until either side closes.
  void tunnel_to(const std::string& url);

  ByteStream& stream();

 private:
  void release_if_taken();

  HttpRequest request_;
  std::shared_ptr<Connection> connection_;
};

// Runs on the connection's thread. The peer's leaving ends it quietly.
using Handler = std::function<void(Exchange&)>;

Handler respond_with(int status, std::string body = {}, Fields headers = {});
Handler redirect_to(std::string location, int status = 302);
// These bytes, and then the end of the connection.
Handler send_raw(std::string bytes);
// A proxy that tunnels CONNECT and forwards absolute-form requests, to loopback only.
Handler act_as_proxy();

struct OriginOptions {
  std::string address = "127.0.0.1";
  int port = 0;
  std::optional<Certificate> tls;
};

// An HTTP/1.1 server on loopback. A request with a handler is answered by it. Any other waits for
// the test to take it with next(), so one that the test leaves alone is a hung origin.
class Origin {
 public:
  explicit Origin(const OriginOptions& options = {});
  ~Origin();

  // `path` is matched without the query, and "*" takes what no other does. Returns the path's URL.
  std::string on(const std::string& path, Handler handler);

  // The oldest waiting request.
  Exchange next(Duration limit = patience);

  std::string url(const std::string& target = "/") const;
  // Under another name or spelling. A name has to be mapped with FakeDns.
  std::string url_as(const std::string& host, const std::string& target = "/") const;
  std::string authority() const;
  int port() const;

  // Every request so far. Each is listed before it is answered.
  std::vector<HttpRequest> requests() const;
  HttpRequest last_request() const;
  std::vector<HttpRequest> wait_for_requests(std::size_t count) const;
  // Accepted so far, with or without a request.
  std::size_t connections() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace exec_server::test
