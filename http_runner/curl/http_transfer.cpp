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
constexpr std::size_t kLargeWindow = kMiB;
constexpr std::size_t kSmallWindow = 64 * kKiB;
constexpr int kMisdirected = 421;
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
      upload_(source_ != nullptr ? std::make_unique<UploadFeed>(*source_, call_.memory) : nullptr),
      resending_(is_idempotent(request_.method)),
      memory_(call_.memory),
      look_again_(stage.loop(), call_.guarded([this] { look_for_hang_up(); })) {}

HttpTransfer::~HttpTransfer() {
  if (seat_ && !is_stopped_) seat_->on_given_up(false);
  stop();
  release_handle();
}

void HttpTransfer::cancel(const Failure& reason) {
  if (seat_ && !is_stopped_) seat_->on_given_up(reason.kind == ErrorKind::timeout);
  CurlTransfer::cancel(reason);
}

bool HttpTransfer::find_place() {
  if (seat_ && !seat_->is_lost()) return true;
  seat_.reset();
  if (!stage_.uses_http2() || !request_.url.is_https || !resending_.may_use_http2() ||
      logs_connection_in() || needs_http1(request_)) {
    return true;
  }
  const Link::Wish wish{
      .may_reuse = resending_.may_reuse_connection(),
      .may_share = resending_.may_share_connection() && !may_stall_neighbours(request_),
      .may_wait = may_wait_};
  seat_ = stage_.links().find_seat({request_, call_, route_, report_}, wish, *this);
  return !seat_ || !seat_->is_waiting();
}

void HttpTransfer::on_wait_over() {
  may_wait_ = !seat_->is_lost();
  if (!is_stopped_) call_.run([this] { wait_for_turn(); });
}

Shard* HttpTransfer::add_to_shard(CURL* easy) {
  return seat_ ? seat_->add(easy) : CurlTransfer::add_to_shard(easy);
}

bool HttpTransfer::may_dial() {
  if (!seat_ || seat_->may_dial()) return true;
  is_connection_unfit_ = true;
  return false;
}

void HttpTransfer::configure(CURL* easy) {
  header_lines_ = {};
  origin_ = stage_.set_origin(easy, request_.url.origin());
  set_request_options(easy, request_, route_.proxy, header_lines_);
  reads_much_ = !stage_.is_crowded();
  curl_easy_setopt(easy, CURLOPT_BUFFERSIZE,
                   static_cast<long>(reads_much_ ? kLargeReadSize : kSmallReadSize));
  curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, resending_.may_reuse_connection() ? 0L : 1L);
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION,
                   long{seat_ ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1});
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
  if (!upload_) return;
  curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_room);
  curl_easy_setopt(easy, CURLOPT_READDATA, this);
}

// libcurl keeps the request's head as we gave it and as it wrote it, and the response's both by
// line and by field. A small read buffer is part of every stream's fixed cost.
std::size_t HttpTransfer::memory_in_libcurl() const {
  const std::size_t heads = 2 * (header_lines_.size() + head_.memory_size());
  const bool holds_large_buffer = pausing_.held().receiving && reads_much_;
  return heads + (holds_large_buffer ? kLargeReadSize : 0) +
         (upload_ ? upload_buffer_size(request_) : 0);
}

// Over HTTP/2 we pause the origin and not libcurl, which must go on reading for the other streams.
std::size_t HttpTransfer::window() const {
  if (wants_pause_) return 0;
  return reads_much_ ? kLargeWindow : kSmallWindow;
}

void HttpTransfer::on_stream_over() {
  if (body_ && seat_->stream().has_ended()) body_->on_end_of_stream();
  // libcurl may yet wait to send the rest of a body.
  if (!request_.body.is_empty() || seat_->stream().is_broken()) step_.schedule();
}

void HttpTransfer::proceed() {
  if (failure_) return conclude(CURLE_OK);
  if (is_http2() && (seat_->stream().was_reset() || seat_->stream().is_broken()))
    return conclude(CURLE_HTTP2_STREAM);
  if (seat_) seat_->update_window();
  const bool is_reader_full = wants_pause_ && resending_.is_out() && !is_http2();
  const bool must_watch_peer = body_ && (is_reader_full || has_whole_response()) && is_uploading();
  if (must_watch_peer && !pausing_.has_peer_gone() && !look_again_.is_running())
    look_again_.start(kHangUpCheckInterval);
  if (connection_.hold) connection_.hold->is_reader_paused = must_watch_peer && is_reader_full;

  const auto halves = pausing_.next_change(is_reader_full, upload_ && upload_->is_dry());
  if (!halves) return;
  const CURLcode result = curl_easy_pause(easy_.get(), (halves->receiving ? CURLPAUSE_RECV : 0) |
                                                           (halves->sending ? CURLPAUSE_SEND : 0));
  if (result == CURLE_BAD_FUNCTION_ARGUMENT) pausing_.on_nothing_to_hold();
  memory_.resize(memory_in_libcurl());
  if (result != CURLE_OK && result != CURLE_BAD_FUNCTION_ARGUMENT && !is_stopped_) conclude(result);
}

bool HttpTransfer::may_send(const char* peer, int peer_port, int local_port) {
  if (is_stopped_ || body_) return false;
  // When a kept-alive connection dies unanswered, libcurl sends any request again (curl#18417).
  if (resending_.is_out()) {
    is_connection_unfit_ = seat_ != nullptr;
    if (is_connection_unfit_ || !may_try_again(Setback::lost)) return false;
  }

  // A pooled connection may have been opened for a client with other rights.
  const auto address = IpAddress::parse(peer);
  failure_ = address ? refuse(*address, AddressUse::send)
                     : Failure{ErrorKind::connect, "the connection's address is not known"};
  if (failure_) return false;

  // Aborting closes the connection before anything has left.
  const SSL* tls = tls_of(easy_.get());
  is_connection_unfit_ = !claim_connection({*address, peer_port, local_port}, tls);
  if (is_connection_unfit_) {
    curl_easy_setopt(easy_.get(), CURLOPT_FORBID_REUSE, 1L);
    return false;
  }
  if (seat_ && seat_->may_dial()) stage_.links().on_handshake(request_.url, speaks_http2(tls));
  if (seat_) seat_->on_request(connection_.fd, speaks_http2(tls));
  if (tls != nullptr && !connection_.was_idle) stage_.start_queue().on_handshake_done();
  if (wants_pause_) step_.schedule();
  // A packet for each request would wake the origin each time.
  if (is_http2() && connection_.is_shared()) stage_.poller().gather_writes(connection_.fd);
  resending_.on_sent();
  report_.was_sent = was_sent_ = true;
  report_.sent_bytes = request_.body.bytes().size();
  return true;
}

// Returns whether it is fit for a request. Whatever an origin sends on an idle HTTP/1 connection is
// a goodbye, or a stray response that would pass for the answer to the next request. libcurl looks
// only for a FIN, if at all.
bool HttpTransfer::claim_connection(const SocketPoller::Ends& ends, const SSL* tls) {
  connection_ = {};
  connection_ = stage_.poller().claim(ends, asker(), opened_sockets_);
  if (seat_ && speaks_http2(tls))
    return seat_->may_dial() || (!seat_->is_lost() && !has_hung_up(connection_.fd));
  return !connection_.was_idle ||
         (!has_input(connection_.fd) && (tls == nullptr || SSL_has_pending(tls) == 0));
}

std::size_t HttpTransfer::give_body(std::span<char> room) {
  if (is_stopped_) return CURL_READFUNC_ABORT;
  if (upload_->is_dry()) {
    pausing_.on_body_ran_dry();
    return CURL_READFUNC_PAUSE;
  }
  const std::size_t count = upload_->read(room, is_http2() && !body_);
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
  pausing_.on_head();
  if (upload_) {
    upload_->on_answer();
    step_.schedule();
  }
  ResponseHead head = head_.take();
  // The next request on this connection would get the same.
  if (head.status == kMisdirected) {
    curl_easy_setopt(easy_.get(), CURLOPT_FORBID_REUSE, 1L);
    if (seat_) seat_->retire_link();
  }
  body_.emplace(request_, head, head_.content_length(), is_http2());
  sink_.on_head(std::move(head));
  return !body_->must_stop_libcurl() && !is_stopped_;
}

std::size_t HttpTransfer::take_body(std::string_view bytes) {
  if (is_stopped_ || !body_) return 0;
  const std::size_t size = bytes.size();
  if (wants_pause_ && !is_http2() && !pausing_.takes_unwanted(size)) return CURL_WRITEFUNC_PAUSE;
  report_.last_heard = Clock::now();
  // For an upload, this may be the end of an early answer.
  if (wants_pause_ || upload_) step_.schedule();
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
  if (connection_.hold) {
    connection_.hold->may_have_more =
        size == SSL3_RT_MAX_PLAIN_LENGTH && request_.url.is_https && reads_much_ && !wants_pause_;
  }
  return failure_ || body_->must_stop_libcurl() ? 0 : size;
}

bool HttpTransfer::is_uploading() {
  if (upload_) return true;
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
  if (seat_ && is_connection_unfit_) seat_->retire_link();
  const auto setback = find_setback(result);
  if (setback == Setback::garbled) stage_.links().shun(seat_->key());
  if (setback && may_try_again(*setback)) {
    release_handle();
    return wait_for_turn();
  }
  if (failure_) return end(failure_.take());

  has_succeeded_ = result == CURLE_OK && body_ && body_->may_end_here();
  if (has_succeeded_) stage_.start_queue().on_connection_free();
  // An origin that has answered in full need not take the rest of the request.
  if (has_succeeded_ || has_whole_response()) return end(std::nullopt);
  if (is_http2() && seat_->stream().was_reset())
    return end(stream_was_reset(seat_->stream().reset_reason(), body_.has_value(), request_.url));
  if (is_http2() && seat_->stream().is_broken()) return end(broke_http2(true, request_.url));
  end(explain(result, body_.has_value()));
}

std::optional<Setback> HttpTransfer::find_setback(CURLcode result) const {
  if (failure_ || body_) return std::nullopt;
  if (is_http2() && seat_->stream().is_broken()) return Setback::garbled;
  if (head_.bytes() > 0) return std::nullopt;
  if (is_http2()) {
    if (seat_->stream().needs_http1()) return Setback::needs_http1;
    if (seat_->stream().was_refused()) return Setback::refused;
    if (seat_->stream().was_reset()) return std::nullopt;
    if (is_lost_connection(result) && seat_->was_shared()) return Setback::lost;
  }
  if (!is_connection_unfit_) return std::nullopt;
  return resending_.is_out() ? Setback::lost : Setback::spoilt;
}

bool HttpTransfer::may_try_again(Setback setback) {
  if (resending_.is_out()) report_.connecting_since = Clock::now();
  const auto verdict = resending_.after(setback, !upload_ || upload_->can_rewind());
  report_.was_sent = was_sent_ = resending_.may_have_arrived();
  if (verdict != Resending::Verdict::again) {
    failure_ = not_sent_again(verdict, setback, request_.url);
    return false;
  }
  if (upload_) upload_->rewind();
  head_ = {};
  return true;
}

// A handle keeps its errno, its count of retries and its way to read a body, which would mislead
// the next user.
bool HttpTransfer::prepare_release() {
  memory_.resize(0);
  connection_ = {};
  look_again_.cancel();
  is_connection_unfit_ = false;
  const bool was_paused = std::exchange(pausing_, {}).held() != Pausing::Halves{};
  return has_succeeded_ && resending_.is_first_attempt() && !was_paused && !upload_ &&
         header_lines_.size() + head_.memory_size() <= kUsualHeadMemory;
}

}  // namespace exec_server
