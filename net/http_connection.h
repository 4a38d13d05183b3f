#pragma once

#include <memory>
#include <optional>

#include "net/http_request_parser.h"
#include "net/wire.h"

namespace exec_server {

// The server's side of an HTTP/1 connection: one request at a time, with keep-alive.
class HttpConnection final : Wire::Observer {
 public:
  // Called from the loop only. Only on_closed() may destroy the connection.
  class Handler {
   public:
    // To refuse the request before its body is read, respond from here or from on_body().
    virtual void on_head(const IncomingRequest& request) = 0;
    virtual void on_body(std::size_t size_so_far) = 0;
    // The request is whole. It lasts until the response, now or later, has ended.
    virtual void on_request(IncomingRequest& request) = 0;
    // What came was not HTTP. The handler must respond, and the connection then closes.
    virtual void on_malformed(const MalformedRequest& refusal) = 0;
    virtual void on_sent() = 0;
    virtual void on_closed() = 0;

   protected:
    ~Handler() = default;
  };

  // For the whole head of a request, and for silence in its body.
  static constexpr auto kReadTimeout = std::chrono::seconds(30);

  HttpConnection(EventLoop& loop, std::unique_ptr<Wire> wire, Handler& handler);

  // For a handler that takes the bytes out of request().body as they come; from on_head(). The
  // body may then pause for any time, and goes on arriving while the response is written.
  void stream_body();
  void pause_body(bool is_paused);
  IncomingRequest& request() { return parser_->request(); }
  bool has_whole_request() const { return parser_->is_done(); }

  // An empty `phrase` stands for the usual one.
  void respond(int status, const Headers& headers, Buffer body = {}, std::string_view phrase = {});

  // A response in pieces. It is chunked unless `headers` has a content-length.
  void begin_response(int status, const Headers& headers, std::string_view phrase = {});
  void write_body(Buffer bytes) { write_body({}, std::make_shared<Buffer>(std::move(bytes)), {}); }
  void write_body(std::string_view prefix, const std::shared_ptr<const Buffer>& bytes,
                  std::string_view suffix);
  void end_response();

  // Closes once the request under way, if there is one, has been answered.
  void close_when_idle();
  // For a response that cannot be completed.
  void abort() { wire_->abort(); }
  // For an upgrade, once the request is whole. The connection does nothing more.
  std::unique_ptr<Wire> release_wire();

  std::size_t unsent() const { return wire_ ? wire_->unsent() : 0; }
  std::uint64_t total_sent() const { return wire_ ? wire_->total_sent() : 0; }
  bool is_reading_body() const { return state_ == State::body; }
  bool has_answered() const { return state_ == State::flushing && unsent() == 0; }
  const TlsLayer* tls() const { return wire_ ? wire_->tls() : nullptr; }
  bool is_idle() const { return state_ == State::head || state_ == State::closing; }

 private:
  enum class State { head, body, answering, flushing, closing };

  void on_read(std::size_t count) override;
  void on_sent() override;
  void on_closed(const std::string& reason) override;

  bool wants_body() const;
  void await_request();
  void parse_input();
  void after_head();
  void after_response();
  void finish();

  std::unique_ptr<Wire> wire_;
  Handler& handler_;
  std::optional<HttpRequestParser> parser_;
  State state_ = State::head;
  bool must_close_ = false;
  bool streams_body_ = false;
  bool is_paused_ = false;
  bool has_body_ = false;  // of the response, like the next
  bool is_chunked_ = false;
  Timer read_timeout_;
  Deferred carry_on_;
};

}  // namespace exec_server
