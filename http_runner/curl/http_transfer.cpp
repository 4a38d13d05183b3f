#include "http_runner/curl/http_transfer.h"

#include <fmt/core.h>
#include <openssl/ssl.h>

#include "http_runner/curl/request_options.h"
#include "http_runner/shortage.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kLargeReadSize = 192 * kKiB;
constexpr std::size_t kSmallReadSize = 16 * kKiB;
constexpr auto kHangUpCheckInterval = std::chrono::milliseconds(50);
// A full account must not fail a request for the few headers that every response has.
constexpr std::size_t kUsualHeadMemory = 16 * kKiB;

SSL* tls_of(CURL* easy) {
  const curl_tlssessioninfo* tls = nullptr;
  curl_easy_getinfo(easy, CURLINFO_TLS_SSL_PTR, &tls);
  return tls != nullptr ? static_cast<SSL*>(tls->internals) : nullptr;
}

bool speaks_http2(const SSL* tls) {
  const unsigned char* protocol = nullptr;
  unsigned size = 0;
  if (tls != nullptr) SSL_get0_alpn_selected(tls, &protocol, &size);
  return std::string_view(reinterpret_cast<const char*>(protocol), size) == "h2";
}

}  // namespace

HttpTransfer::HttpTransfer(CurlStage& stage, const StageInput& input, Sink& sink)
    : CurlTransfer(stage, input, sink),
      resending_(is_idempotent(request_.method)),
      memory_(call_.memory),
      look_again_(stage.loop(), call_.guarded([this] { look_for_hang_up(); })) {}

HttpTransfer::~HttpTransfer() {
  stop();
  release_handle();
}

void HttpTransfer::configure(CURL* easy) {
  header_lines_ = {};
  set_request_options(easy, request_, route_.proxy, header_lines_);
  read_size_ = stage_.is_crowded() ? kSmallReadSize : kLargeReadSize;
  curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, static_cast<long>(read_size_));
  curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, resending_.may_reuse_connection() ? 0L : 1L);
  const bool offers_http2 = could_use_http2() && !logs_connection_in() && !needs_http1(request_);
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION,
                   long{offers_http2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1});
  // A burst waits to see whether it can share the first connection, unless that is unlikely.
  hopes_to_share_ = offers_http2 && !stage_.http1_origins().contains(request_.url);
  curl_easy_setopt(easy, CURLOPT_PIPEWAIT, hopes_to_share_ ? 1L : 0L);
  memory_.resize(memory_in_libcurl());

  const curl_prereq_callback on_connected = [](void* self, char* peer, char*, int peer_port,
                                               int port) {
    return call_back<&HttpTransfer::may_send, HttpTransfer>(self, false, peer, peer_port, port)
               ? CURL_PREREQFUNC_OK
               : CURL_PREREQFUNC_ABORT;
  };
  const curl_read_callback on_room = [](char* room, std::size_t, std::size_t size, void* self) {
    return call_back<&HttpTransfer::give_body, HttpTransfer>(self, std::size_t{CURL_READFUNC_ABORT},
                                                             std::span(room, size));
  };
  const curl_write_callback on_line = [](char* line, std::size_t, std::size_t size, void* self) {
    return call_back<&HttpTransfer::take_header_line, HttpTransfer>(self, false,
                                                                    std::string_view(line, size))
               ? size
               : 0;
  };
  const curl_write_callback on_body = [](char* bytes, std::size_t, std::size_t size, void* self) {
    return call_back<&HttpTransfer::take_body, HttpTransfer>(self, std::size_t{0},
                                                             std::string_view(bytes, size));
  };
  curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_line);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
  for (const CURLoption data : {CURLOPT_PREREQDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA}) {
    curl_easy_setopt(easy, data, this);
  }
  if (source_ == nullptr) return;
  curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_room);
  curl_easy_setopt(easy, CURLOPT_READDATA, this);
}

// libcurl keeps the request's head as we gave it and as it wrote it, and the response's both by
// line and by field. A small read buffer is part of every stream's fixed cost.
std::size_t HttpTransfer::memory_in_libcurl() const {
  const std::size_t heads = 2 * (header_lines_.size() + head_.memory_size());
  const bool holds_large_buffer = pausing_.held().receiving && read_size_ > kSmallReadSize;
  // Measured: its buffer for a paused HTTP/2 stream takes about a third more than the bytes.
  const std::size_t undelivered = arrived_ - std::min(arrived_, received_);
  return heads + undelivered + undelivered / 2 + (holds_large_buffer ? read_size_ : 0) +
         (source_ != nullptr ? upload_buffer_size(request_.body) : 0);
}

// Only libcurl's trace tells that an HTTP/2 origin refused a request unread, and how much has come
// for a paused stream.
void HttpTransfer::listen_to_trace() {
  if (std::exchange(is_traced_, true)) return;
  arrived_ = received_;
  const curl_debug_callback on_trace = [](CURL*, curl_infotype type, char* text, std::size_t size,
                                          void* self) {
    return call_back<&HttpTransfer::take_trace, HttpTransfer>(self, 0, type,
                                                              std::string_view(text, size));
  };
  curl_easy_setopt(easy_.get(), CURLOPT_DEBUGFUNCTION, on_trace);
  curl_easy_setopt(easy_.get(), CURLOPT_DEBUGDATA, this);
  curl_easy_setopt(easy_.get(), CURLOPT_VERBOSE, 1L);
}

int HttpTransfer::take_trace(curl_infotype type, std::string_view text) {
  if (type == CURLINFO_TEXT && text.starts_with("HTTP/2 stream ") &&
      text.find(" refused by server") != std::string_view::npos && !head_.is_complete()) {
    may_try_again(Setback::refused);
  }
  if (type != CURLINFO_DATA_IN) return 0;
  arrived_ += text.size();
  if (pausing_.held().receiving && !failure_ && !memory_.try_resize(memory_in_libcurl())) {
    failure_ = out_of_memory(call_.memory);
    step_.schedule();
  }
  return 0;
}

void HttpTransfer::proceed() {
  if (failure_) return conclude(CURLE_OK);
  if (wants_pause_ && is_http2_) listen_to_trace();
  if (body_ && !is_http2_ && !pausing_.has_peer_gone() && !look_again_.is_running() &&
      (wants_pause_ || has_whole_response()) && is_uploading()) {
    look_again_.start(kHangUpCheckInterval);
  }
  const bool lacks_body =
      source_ != nullptr && source_->available().empty() && !source_->has_ended();
  const auto halves = pausing_.next_change(wants_pause_, lacks_body);
  if (!halves) return;
  const CURLcode result = curl_easy_pause(easy_.get(), (halves->receiving ? CURLPAUSE_RECV : 0) |
                                                           (halves->sending ? CURLPAUSE_SEND : 0));
  if (result == CURLE_BAD_FUNCTION_ARGUMENT) pausing_.on_nothing_to_hold();
  memory_.resize(memory_in_libcurl());
  if (result != CURLE_OK && result != CURLE_BAD_FUNCTION_ARGUMENT && !is_stopped_) conclude(result);
}

bool HttpTransfer::may_try_again(Setback setback) {
  const auto verdict = resending_.after(setback, request_.body.can_be_read_again());
  report_.was_sent = resending_.may_have_arrived();
  if (verdict == Resending::Verdict::again) return true;
  failure_ = Failure{ErrorKind::truncated,
                     fmt::format("{} closed the connection without an answer; the request may "
                                 "have taken effect, so it was not sent again",
                                 printable(request_.url.authority()))};
  return false;
}

bool HttpTransfer::may_send(const char* peer, int peer_port, int local_port) {
  if (is_stopped_ || body_ || failure_) return false;
  // When a kept-alive connection dies unanswered, libcurl sends any request again (curl#18417).
  if (resending_.is_out() && !may_try_again(Setback::lost)) return false;

  // A pooled connection may have been opened for a client with other rights.
  const auto address = IpAddress::parse(peer);
  failure_ = address ? refuse(*address)
                     : Failure{ErrorKind::connect, "the connection's address is not known"};
  if (failure_) return false;

  // Aborting closes the connection before anything has left.
  must_start_again_ = is_spoilt({*address, peer_port, local_port});
  if (must_start_again_) {
    curl_easy_setopt(easy_.get(), CURLOPT_FORBID_REUSE, 1L);
    return false;
  }
  if (std::exchange(is_dialling_, false) && could_use_http2()) {
    stage_.http1_origins().note(request_.url, !is_http2_);
    wake_waiters(is_http2_);
  }
  // Waking starts a transfer afresh, which would lose what has been read of a streamed body.
  if (source_ != nullptr && std::exchange(hopes_to_share_, false))
    curl_easy_setopt(easy_.get(), CURLOPT_PIPEWAIT, 0L);
  if (is_http2_ && !is_idempotent(request_.method)) listen_to_trace();
  // A packet for each request would wake the origin each time.
  if (is_http2_ && connection_.is_shared()) stage_.poller().gather_writes(connection_.fd);
  resending_.on_sent();
  report_.was_sent = true;
  report_.sent_bytes = request_.body.bytes().size();
  return true;
}

// That includes one which libcurl tries again after it has lost its connection.
bool HttpTransfer::may_be_waiting() const {
  return hopes_to_share_ && !is_stopped_ && !is_dialling_ && tls_of(easy_.get()) == nullptr;
}

void HttpTransfer::wake_waiters(bool may_share) {
  if (shard_ != nullptr && could_use_http2()) shard_->wake_waiters(request_.url, may_share);
}

// Whatever an origin sends on an idle connection is a goodbye, or a stray response that would
// pass for the answer to the next request. libcurl looks only for a FIN, if at all.
bool HttpTransfer::is_spoilt(const SocketPoller::Ends& ends) {
  const SSL* tls = tls_of(easy_.get());
  is_http2_ = speaks_http2(tls);
  connection_ = {};
  connection_ = stage_.poller().claim(ends, asker(), opened_sockets_);
  return connection_.was_idle &&
         (has_input(connection_.fd) || (tls != nullptr && SSL_has_pending(tls) == 1));
}

std::size_t HttpTransfer::give_body(std::span<char> room) {
  if (is_stopped_) return CURL_READFUNC_ABORT;
  const std::size_t count = source_->available().copy(room.data(), room.size());
  if (count == 0 && !source_->has_ended()) {
    pausing_.on_body_ran_dry();
    return CURL_READFUNC_PAUSE;
  }
  source_->consume(count);
  report_.sent_bytes += count;
  report_.last_heard = Clock::now();  // an origin that takes our bytes is not silent
  return count;
}

bool HttpTransfer::take_header_line(std::string_view line) {
  if (is_stopped_) return false;
  const bool is_trailer = head_.is_complete();
  report_.last_heard = stage_.poller().served_at();
  failure_ = head_.add_line(line);
  if (!failure_ && head_.memory_size() > kUsualHeadMemory &&
      !memory_.try_resize(memory_in_libcurl())) {
    failure_ = out_of_memory(call_.memory);
  }
  if (failure_) return false;
  if (is_trailer || !head_.is_complete()) return true;
  memory_.resize(memory_in_libcurl());
  // Some versions of libcurl share a connection only once it has had an answer.
  if (!opened_sockets_.empty()) wake_waiters(is_http2_);
  pausing_.on_head();
  if (source_ != nullptr) step_.schedule();
  ResponseHead head = head_.take();
  body_.emplace(request_, head, head_.content_length(), is_http2_);
  sink_.on_head(std::move(head));
  return !body_->must_stop_libcurl() && !is_stopped_;
}

std::size_t HttpTransfer::take_body(std::string_view bytes) {
  if (is_stopped_ || !body_) return 0;
  const std::size_t size = bytes.size();
  if (wants_pause_) {
    if (is_http2_ && !is_traced_) {
      listen_to_trace();
      arrived_ += size;
    }
    if (!pausing_.takes_unwanted(size)) return CURL_WRITEFUNC_PAUSE;
  }
  received_ += size;
  report_.last_heard = Clock::now();
  // For an upload, this may be the end of an early answer.
  if (wants_pause_ || source_ != nullptr) step_.schedule();
  while (!bytes.empty() && !is_stopped_ && !failure_) {
    const auto piece = body_->read(bytes);
    if (!piece) {
      failure_ = Failure{
          ErrorKind::protocol,
          fmt::format("{} sent {}", printable(request_.url.authority()), piece.error().message)};
    } else if (head_.bytes() + body_->trailer_bytes() > kMaxHeaderBytes) {
      failure_ = too_many_headers();
    } else if (!piece->empty()) {
      sink_.on_data(*piece);
    }
  }
  return failure_ || body_->must_stop_libcurl() ? 0 : size;
}

bool HttpTransfer::is_uploading() {
  if (source_ != nullptr) return true;
  curl_off_t sent = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_SIZE_UPLOAD_T, &sent);
  return static_cast<std::size_t>(sent) < request_.body.bytes().size();
}

// An origin can answer and go while we are still sending. libcurl does not notice that while it
// waits for more of the body, and would try to write for ever while it may not read.
void HttpTransfer::look_for_hang_up() {
  if (is_stopped_) return;
  if (has_hung_up(connection_.fd)) pausing_.on_peer_gone();
  if (pausing_.has_peer_gone() && has_whole_response()) return end(std::nullopt);
  proceed();
}

void HttpTransfer::conclude(CURLcode result) {
  if (std::exchange(must_start_again_, false) && may_try_again(Setback::spoilt)) {
    release_handle();
    return wait_for_turn();
  }
  if (failure_) return end(failure_.take());

  if (result == CURLE_OK && body_ && is_http2_) body_->on_end_of_stream();
  has_succeeded_ = result == CURLE_OK && body_ && body_->may_end_here();
  // An origin that has answered in full need not take the rest of the request.
  if (has_succeeded_ || has_whole_response()) return end(std::nullopt);
  // The same may have befallen those that wait to share this connection, and they would try in
  // turn.
  if (is_dialling_ || !report_.was_sent) wake_waiters(false);
  end(explain(result, head_.is_complete()));
}

// A handle keeps its errno, its count of retries and its way to read a body, which would mislead
// the next user.
bool HttpTransfer::prepare_release() {
  if (std::exchange(is_dialling_, false)) wake_waiters(true);
  memory_.resize(0);
  connection_ = {};
  look_again_.cancel();
  if (std::exchange(is_traced_, false)) curl_easy_setopt(easy_.get(), CURLOPT_VERBOSE, 0L);
  const bool was_paused = std::exchange(pausing_, {}).held() != Pausing::Halves{};
  return has_succeeded_ && resending_.is_first_attempt() && !was_paused && source_ == nullptr &&
         head_.memory_size() <= kUsualHeadMemory;
}

}  // namespace exec_server
