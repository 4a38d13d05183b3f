#include "net/wire.h"

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/container/static_vector.hpp>
#include <netinet/tcp.h>

#include <deque>
#include <optional>

#include "support/units.h"

namespace exec_server {

namespace asio = boost::asio;
using boost::system::error_code;

namespace {

constexpr std::size_t kReadSize = 16 * kKiB;
constexpr std::size_t kMaxGatheredSize = 256 * kKiB;
constexpr std::size_t kMaxSegmentsPerWrite = 32;
constexpr const char* kClosedByUs = "we closed the connection";

// On a Unix socket these fail, and are not needed.
void tune_tcp(int fd) {
  const auto set = [fd](int level, int option, int value) {
    ::setsockopt(fd, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // Keeps the backlog with us, where a small reply can overtake it.
  set(IPPROTO_TCP, TCP_NOTSENT_LOWAT, 128 * kKiB);
  // Only this declares a peer dead: after two minutes in which its machine answers nothing.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 6);
}

}  // namespace

// Pending operations share it, so it may outlive the Wire.
class Wire::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(EventLoop& loop, UniqueFd fd)
      : socket_(loop.io()),
        flush_(loop, [this] { flush(); }),
        give_up_(loop, [this] { end(kClosedByUs); }) {
    tune_tcp(fd.get());
    error_code error;
    socket_.assign({AF_UNSPEC, 0}, fd.get(), error);
    if (!error) fd.release();  // otherwise the first read or write reports it
  }

  void start_tls(SSL* ssl) {
    tls_.emplace(socket_, ssl);
    is_reading_ = is_writing_ = true;
    const auto role = SSL_is_server(ssl) != 0 ? Tls::server : Tls::client;
    tls_->async_handshake(
        role, [self = shared_from_this()](error_code error) { self->after_handshake(error); });
  }

  void read() {
    if (is_reading_ || is_closed_) return;
    is_reading_ = true;
    input_.drop_front(std::exchange(consumed_, 0));
    const auto room = asio::buffer(input_.prepare(kReadSize), kReadSize);
    auto done = [self = shared_from_this()](error_code error, std::size_t count) {
      self->input_.commit(count);
      self->after_read(error, count);
    };
    if (tls_) return tls_->async_read_some(room, std::move(done));
    socket_.async_read_some(room, std::move(done));
  }

  bool try_read_into(std::span<char> target) {
    // A TLS read can touch its target even after the socket is closed.
    if (tls_ || is_reading_ || is_closed_) return false;
    is_reading_ = true;
    socket_.async_read_some(asio::buffer(target.data(), target.size()),
                            [self = shared_from_this()](error_code error, std::size_t count) {
                              self->after_read(error, count);
                            });
    return true;
  }

  void write(std::string_view bytes, std::shared_ptr<const Buffer> owner) {
    if (is_closed_ || is_finishing_ || bytes.empty()) return;
    if (owner || gathered_.size() >= kMaxGatheredSize) seal_gathered();
    if (owner) {
      segments_.push_back({bytes, std::move(owner)});
    } else {
      gathered_.append(bytes);
    }
    unsent_ += bytes.size();
    flush_.schedule();
  }

  void finish() {
    if (is_closed_ || std::exchange(is_finishing_, true)) return;
    const bool is_handshaking = tls_ && SSL_is_init_finished(tls_->native_handle()) == 0;
    give_up_.start(is_handshaking && unsent_ == 0 ? Duration::zero() : kFinishTimeout);
    flush_.schedule();
    read();
  }

  void abort() {
    if (is_closed_) return;
    error_code ignored;
    socket_.set_option(asio::socket_base::linger(true, 0), ignored);
    close();
    give_up_.start(Duration::zero());
  }

  void close() {
    is_closed_ = true;
    flush_.cancel();
    give_up_.cancel();
    error_code ignored;
    socket_.close(ignored);
  }

  Observer* observer_ = nullptr;
  Buffer input_;
  std::size_t consumed_ = 0;
  std::size_t unsent_ = 0;
  std::uint64_t total_sent_ = 0;

 private:
  using Socket =
      asio::basic_stream_socket<asio::generic::stream_protocol, asio::io_context::executor_type>;
  using Tls = asio::ssl::stream<Socket&>;

  struct Segment {
    std::string_view bytes;
    std::shared_ptr<const Buffer> owner;
  };

  void after_handshake(error_code error) {
    if (is_closed_) return;
    if (error) {
      const long verdict = SSL_get_verify_result(tls_->native_handle());
      return end("the TLS handshake failed: " +
                 (verdict != X509_V_OK ? X509_verify_cert_error_string(verdict) : error.message()));
    }
    is_reading_ = is_writing_ = false;
    read();
    flush();
  }

  void after_read(error_code error, std::size_t count) {
    is_reading_ = false;
    if (is_closed_) return;
    if (error == asio::error::eof || error == asio::ssl::error::stream_truncated) {
      has_peer_finished_ = true;
      if (is_finishing_ && unsent_ > 0) return;
      return end("the peer closed the connection");
    }
    if (error) return end(error.message());
    if (!is_finishing_) return observer_->on_read(count);
    consumed_ = input_.size();
    read();
  }

  void seal_gathered() {
    if (gathered_.empty()) return;
    auto owner = std::make_shared<const Buffer>(std::move(gathered_));
    segments_.push_back({owner->view(), owner});
  }

  void flush() {
    if (is_writing_) return;
    seal_gathered();
    if (segments_.empty()) {
      if (is_finishing_) shut_down();
      return;
    }
    boost::container::static_vector<asio::const_buffer, kMaxSegmentsPerWrite> buffers;
    for (const Segment& segment : segments_) {
      if (buffers.size() == kMaxSegmentsPerWrite) break;
      buffers.emplace_back(segment.bytes.data(), segment.bytes.size());
    }
    is_writing_ = true;
    auto done = [self = shared_from_this()](error_code error, std::size_t count) {
      self->after_write(error, count);
    };
    if (tls_) return tls_->async_write_some(buffers, std::move(done));
    socket_.async_write_some(buffers, std::move(done));
  }

  void after_write(error_code error, std::size_t count) {
    is_writing_ = false;
    if (is_closed_) return;
    if (error) return end(error.message());
    unsent_ -= count;
    total_sent_ += count;
    while (count > 0) {
      std::string_view& front = segments_.front().bytes;
      const std::size_t taken = std::min(count, front.size());
      front.remove_prefix(taken);
      count -= taken;
      if (front.empty()) segments_.pop_front();
    }
    if (unsent_ > 0 || is_finishing_) flush_.schedule();
    if (is_finishing_) give_up_.start(kFinishTimeout);
    observer_->on_sent();
  }

  void shut_down() {
    if (has_peer_finished_) return end(kClosedByUs);
    is_writing_ = true;  // for good
    if (tls_) {
      return tls_->async_shutdown(
          [self = shared_from_this()](error_code) { self->end(kClosedByUs); });
    }
    error_code ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
  }

  void end(const std::string& reason) {
    const auto self = shared_from_this();
    close();
    if (Observer* observer = std::exchange(observer_, nullptr)) observer->on_closed(reason);
  }

  Socket socket_;
  std::optional<Tls> tls_;
  std::deque<Segment> segments_;
  Buffer gathered_;  // small writes since the last segment
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool is_finishing_ = false;
  bool has_peer_finished_ = false;
  bool is_closed_ = false;
  Deferred flush_;
  Timer give_up_;
};

Wire::Wire(EventLoop& loop, UniqueFd socket)
    : impl_(std::make_shared<Impl>(loop, std::move(socket))) {}

Wire::~Wire() {
  impl_->observer_ = nullptr;
  impl_->close();
}

void Wire::set_observer(Observer& observer) { impl_->observer_ = &observer; }
void Wire::start_tls(ssl_st* ssl) { impl_->start_tls(ssl); }
void Wire::read() { impl_->read(); }
bool Wire::try_read_into(std::span<char> target) { return impl_->try_read_into(target); }
std::string_view Wire::input() const { return impl_->input_.view().substr(impl_->consumed_); }
void Wire::consume(std::size_t count) { impl_->consumed_ += count; }
void Wire::write(std::string_view bytes) { impl_->write(bytes, nullptr); }

void Wire::write(std::string_view bytes, std::shared_ptr<const Buffer> owner) {
  impl_->write(bytes, bytes.size() >= kCopyLimit ? std::move(owner) : nullptr);
}

void Wire::write(Buffer bytes) {
  if (bytes.size() < kCopyLimit) return write(bytes.view());
  const auto owner = std::make_shared<const Buffer>(std::move(bytes));
  write(owner->view(), owner);
}

std::size_t Wire::unsent() const { return impl_->unsent_; }
std::uint64_t Wire::total_sent() const { return impl_->total_sent_; }
void Wire::finish() { impl_->finish(); }
void Wire::abort() { impl_->abort(); }

}  // namespace exec_server
