#include "net/http_connection.h"

#include <fmt/chrono.h>

#include "support/text.h"

namespace exec_server {
namespace {

const std::string& date_line() {
  thread_local std::time_t second = 0;
  thread_local std::string line;
  if (const std::time_t now = std::time(nullptr); now != std::exchange(second, now)) {
    line = fmt::format("date: {:%a, %d %b %Y %H:%M:%S} GMT\r\n", fmt::gmtime(now));
  }
  return line;
}

}  // namespace

HttpConnection::HttpConnection(EventLoop& loop, std::unique_ptr<Wire> wire, Handler& handler)
    : wire_(std::move(wire)),
      handler_(handler),
      read_timeout_(loop, [this] { finish(); }),
      carry_on_(loop, [this] { state_ == State::head ? parse_input() : after_response(); }) {
  wire_->set_observer(*this);
  await_request();
  if (wire_->input().empty()) {
    wire_->read();
  } else {
    carry_on_.schedule();
  }
}

void HttpConnection::await_request() {
  parser_.emplace();
  state_ = State::head;
  streams_body_ = is_paused_ = false;
  read_timeout_.start(kReadTimeout);
}

void HttpConnection::on_read(std::size_t /*count*/) {
  if (state_ == State::body && !streams_body_) read_timeout_.start(kReadTimeout);
  parse_input();
}

bool HttpConnection::wants_body() const {
  return state_ == State::body ||
         (state_ == State::answering && streams_body_ && !parser_->is_done());
}

void HttpConnection::parse_input() {
  while (state_ == State::head || wants_body()) {
    const auto used = parser_->feed(wire_->input());
    if (!used) {
      must_close_ = true;
      streams_body_ = false;
      return handler_.on_malformed(used.error());
    }
    wire_->consume(*used);
    if (state_ == State::head) {
      if (parser_->has_head()) after_head();
    } else if (*used == 0 || parser_->is_done()) {
      handler_.on_body(parser_->request().body.size());
    }
    if (parser_->is_done() &&
        (state_ == State::body || (state_ == State::answering && streams_body_))) {
      state_ = State::answering;
      is_paused_ = false;
      read_timeout_.cancel();
      handler_.on_request(parser_->request());
    }
    if (*used == 0) break;
  }
  // With a proxy, urllib3 holds a body back until the head has been acknowledged.
  if (wire_ && wants_body()) wire_->acknowledge();
  // Reading on while we answer is how a hang-up is noticed.
  if (wire_ && !is_paused_ && wire_->input().size() < HttpRequestParser::kMaxHeadSize)
    wire_->read();
}

void HttpConnection::stream_body() {
  streams_body_ = true;
  read_timeout_.cancel();
}

void HttpConnection::pause_body(bool is_paused) {
  if (!wants_body()) return;
  if (std::exchange(is_paused_, is_paused) && !is_paused) wire_->read();
}

void HttpConnection::after_head() {
  state_ = State::body;
  read_timeout_.start(kReadTimeout);
  const IncomingRequest& request = parser_->request();
  handler_.on_head(request);
  if (state_ == State::body && !parser_->is_done() && !request.is_http_1_0 &&
      equals_ignoring_case(header_value(request.headers, "expect"), "100-continue")) {
    wire_->write("HTTP/1.1 100 Continue\r\n\r\n");
  }
}

void HttpConnection::respond(int status, const Headers& headers, Buffer body,
                             std::string_view phrase) {
  Headers all = headers;
  if (status != 204) all.push_back({"content-length", std::to_string(body.size())});
  begin_response(status, all, phrase);
  write_body(std::move(body));
  end_response();
}

void HttpConnection::begin_response(int status, const Headers& headers, std::string_view phrase) {
  if (state_ == State::closing) return;
  state_ = State::answering;
  read_timeout_.cancel();
  const IncomingRequest& request = parser_->request();
  must_close_ = must_close_ || !request.keeps_alive || !parser_->is_done();
  has_body_ = can_have_body(request.method, status);
  is_chunked_ =
      has_body_ && !request.is_http_1_0 && find_header(headers, "content-length") == nullptr;

  std::string head = format_response_head(status, phrase, headers);
  if (find_header(headers, "date") == nullptr) head += date_line();
  if (is_chunked_) head += "transfer-encoding: chunked\r\n";
  if (must_close_) head += "connection: close\r\n";
  wire_->write(head + "\r\n");
}

void HttpConnection::write_body(std::string_view prefix, const std::shared_ptr<const Buffer>& bytes,
                                std::string_view suffix) {
  const std::size_t size = prefix.size() + bytes->size() + suffix.size();
  if (!has_body_ || size == 0) return;
  if (is_chunked_) wire_->write(fmt::format("{:x}\r\n", size));
  wire_->write(prefix);
  wire_->write(bytes->view(), bytes);
  wire_->write(suffix);
  if (is_chunked_) wire_->write("\r\n");
}

void HttpConnection::end_response() {
  if (state_ != State::answering) return;
  if (is_chunked_) wire_->write("0\r\n\r\n");
  // The next request waits for this response to leave, which bounds what pipelining can queue.
  state_ = State::flushing;
  carry_on_.schedule();
}

void HttpConnection::on_sent() {
  handler_.on_sent();
  after_response();
}

void HttpConnection::after_response() {
  if (state_ != State::flushing || wire_->unsent() > 0) return;
  if (must_close_) return finish();
  await_request();
  parse_input();
}

void HttpConnection::close_when_idle() {
  must_close_ = true;
  if (state_ == State::head) finish();
}

void HttpConnection::finish() {
  state_ = State::closing;
  read_timeout_.cancel();
  wire_->finish();
}

std::unique_ptr<Wire> HttpConnection::release_wire() {
  state_ = State::closing;
  read_timeout_.cancel();
  return std::move(wire_);
}

void HttpConnection::on_closed(const std::string& /*reason*/) {
  state_ = State::closing;
  read_timeout_.cancel();
  handler_.on_closed();
}

}  // namespace exec_server
