#include "http_runner/curl/raw_transfer.h"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "http_runner/shortage.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kRawPieceSize = 64 * kKiB;
// In each direction. Other clients are waiting for the loop.
constexpr int kMaxRawPiecesAtOnce = 8;

std::string write_handshake(const Request& request) {
  std::string text = fmt::format("{} {} HTTP/1.1\r\n", request.method, request.url.target());
  if (find_header(request.headers, "host") == nullptr)
    text += fmt::format("Host: {}\r\n", request.url.authority());
  for (const Header& header : request.headers) {
    if (header.name != "expect") text += fmt::format("{}: {}\r\n", header.spelling(), header.value);
  }
  return text + "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
}

}  // namespace

RawTransfer::RawTransfer(CurlStage& stage, const StageInput& input, Sink& sink)
    : CurlTransfer(stage, input, sink), memory_(call_.memory) {}

RawTransfer::~RawTransfer() {
  stop();
  release_handle();
}

void RawTransfer::configure(CURL* easy) {
  // What goes through a tunnel is the tool's own business, TLS included.
  const Url& url = request_.url;
  const std::string_view scheme = request_.kind == RequestKind::tunnel ? "http" : url.scheme();
  origin_ = stage_.set_origin(easy, fmt::format("{}://{}:{}", scheme, url.host, url.port));
  curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
  curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 0L);
  curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, static_cast<long>(16 * kKiB));
  // The handle's last user has left pointers to itself in these.
  for (const CURLoption option :
       {CURLOPT_HTTPHEADER, CURLOPT_PREREQFUNCTION, CURLOPT_HEADERFUNCTION, CURLOPT_HEADERDATA}) {
    curl_easy_setopt(easy, option, static_cast<void*>(nullptr));
  }
  const curl_write_callback discard = [](char*, std::size_t, std::size_t size, void*) {
    return size;
  };
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard);
}

void RawTransfer::conclude(CURLcode result) {
  if (result == CURLE_OK) curl_easy_getinfo(easy_.get(), CURLINFO_ACTIVESOCKET, &socket_);
  if (socket_ < 0) return end(explain(result, false));
  const char* peer = nullptr;
  curl_easy_getinfo(easy_.get(), CURLINFO_PRIMARY_IP, &peer);
  const auto address = IpAddress::parse(peer != nullptr ? peer : "");
  if (!address) return end(Failure{ErrorKind::connect, "the connection's address is not known"});
  if (auto refusal = refuse(*address, AddressUse::send)) return end(std::move(refusal));
  report_.was_sent = was_sent_ = true;
  report_.last_heard = Clock::now();

  if (request_.kind == RequestKind::upgrade) {
    handshake_ = write_handshake(request_);
    response_ = std::make_unique<HttpResponseParser>();
  }
  // Sending nothing ties the connection to the handle, so that the pool does not take it for idle.
  std::size_t sent = 0;
  curl_easy_send(easy_.get(), "", 0, &sent);
  step_.schedule();
  if (!response_) sink_.on_head({200, {}, "Connection established"});
}

void RawTransfer::on_socket_ready(int /*fd*/, std::uint32_t /*epoll_events*/) {
  call_.run([this] { is_stopped_ ? release_handle() : proceed(); });
}

void RawTransfer::proceed() {
  if (socket_ < 0) return;
  // Reading comes first, so that an origin's last words are not lost to a failed write.
  std::optional<Failure> failure = receive_some();
  if (!failure && !is_stopped_) failure = send_some();
  if (is_stopped_) return;
  if (failure || (has_received_all_ && (has_sent_all_ || response_)))
    return end(std::move(failure));

  const bool wants_input = !has_received_all_ && !wants_pause_;
  if (!stage_.poller().watch(
          socket_, (wants_input ? EPOLLIN : 0U) | (blocked_size_ > 0 ? EPOLLOUT : 0U), *this)) {
    end(Failure{ErrorKind::overloaded, "the server is out of memory"});
  }
}

std::optional<Failure> RawTransfer::send_some() {
  for (int count = 0; count < kMaxRawPiecesAtOnce; ++count) {
    if (has_sent_all_ || send_failure_ || (response_ && handshake_.empty())) return std::nullopt;
    const std::string_view all = response_ ? handshake_ : source_->available();
    if (all.empty()) {
      has_sent_all_ = source_->has_ended();
      if (has_sent_all_) ::shutdown(socket_, SHUT_WR);
      return std::nullopt;
    }
    const std::size_t size =
        blocked_size_ > 0 ? blocked_size_ : std::min(all.size(), kRawPieceSize);
    std::size_t sent = 0;
    const CURLcode result = curl_easy_send(easy_.get(), all.data(), size, &sent);
    blocked_size_ = result == CURLE_AGAIN ? size : 0;
    if (result == CURLE_AGAIN) return std::nullopt;
    if (result != CURLE_OK) {
      send_failure_ = explain(CURLE_SEND_ERROR, !response_);
      if (has_received_all_) return send_failure_;
      step_.schedule();  // what the origin had sent before it went is still to be read
      return std::nullopt;
    }
    report_.last_heard = Clock::now();
    if (response_) {
      handshake_.erase(0, sent);
    } else {
      source_->consume(sent);
      report_.sent_bytes += sent;
    }
  }
  step_.schedule();
  return std::nullopt;
}

std::optional<Failure> RawTransfer::receive_some() {
  std::array<char, kRawPieceSize> piece;  // libcurl fills it
  for (int count = 0; count < kMaxRawPiecesAtOnce; ++count) {
    if (has_received_all_ || wants_pause_ || is_stopped_) return std::nullopt;
    std::size_t size = 0;
    const CURLcode result = curl_easy_recv(easy_.get(), piece.data(), piece.size(), &size);
    if (result == CURLE_AGAIN) return send_failure_;
    if (result != CURLE_OK) return explain(CURLE_RECV_ERROR, !response_ || response_->has_head());
    report_.last_heard = Clock::now();
    if (size == 0) return take_end_of_input();
    if (!response_) {
      sink_.on_data({piece.data(), size});
    } else if (auto failure = take_response({piece.data(), size})) {
      return failure;
    }
  }
  step_.schedule();  // TLS may hold bytes that the socket no longer shows
  return std::nullopt;
}

std::optional<Failure> RawTransfer::take_response(std::string_view bytes) {
  const bool had_head = response_->has_head();
  Buffer body;
  if (const auto error = response_->feed(bytes, body)) {
    return Failure{ErrorKind::protocol, "the response is not valid HTTP: " + error->message};
  }
  if (!memory_.try_resize(response_->memory_size())) return out_of_memory(call_.memory);
  if (!had_head && response_->has_head()) {
    ResponseHead head = response_->head();
    if (head.status == 101) {
      body = Buffer(response_->rest());
      response_.reset();
      memory_.resize(0);
    }
    sink_.on_head(std::move(head));
  }
  has_received_all_ = response_ && response_->is_done();
  if (!body.empty() && !is_stopped_) sink_.on_data(body.view());
  return std::nullopt;
}

std::optional<Failure> RawTransfer::take_end_of_input() {
  // The write took the reset that this read would have met.
  if (send_failure_) return send_failure_;
  has_received_all_ = true;
  if (!response_) sink_.on_eof();
  if (!response_ || response_->may_end_here()) return std::nullopt;
  return explain(CURLE_PARTIAL_FILE, response_->has_head());
}

bool RawTransfer::prepare_release() {
  if (socket_ < 0) return false;
  stage_.poller().watch(socket_, 0, *this);
  // A reset, so that the origin cannot take what it got for the whole.
  const linger at_once{1, 0};
  if (!has_sent_all_ && !response_)
    ::setsockopt(socket_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  socket_ = -1;
  return false;
}

}  // namespace exec_server
