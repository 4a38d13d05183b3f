#include "net/wire.h"

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/container/static_vector.hpp>
#include <netinet/tcp.h>

#include <optional>

#include "net/peer_watch.h"
#include "net/send_queue.h"
#include "net/tls_layer.h"
#include "support/boundary.h"
#include "support/units.h"

namespace exec_server {

namespace asio = boost::asio;
using boost::system::error_code;

namespace {

constexpr std::size_t kMinReadSize = 16 * kKiB;
constexpr std::size_t kMaxReadSize = 64 * kKiB;
constexpr std::size_t kMaxEncryptedAhead = 256 * kKiB;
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
  // Makes an idle peer answer, and gives it the two minutes that PeerWatch gives a busy one.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 6);
}

// Bytes that were read, of which the first have been used.
struct ReadBuffer {
  std::string_view unused() const { return bytes.view().substr(used); }
  void drop_used(std::size_t kept_capacity) {
    bytes.drop_front(std::exchange(used, 0));
    if (bytes.empty() && bytes.capacity() > kept_capacity) bytes = Buffer();
  }

  Buffer bytes;
  std::size_t used = 0;
};

}  // namespace

// Pending operations share it, so it may outlive the Wire.
class Wire::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(EventLoop& loop, UniqueFd fd)
      : socket_(loop.io()),
        flush_(loop, [this] { guarded([this] { flush(); }); }),
        catch_up_(loop, [this] { guarded([this] { deliver(0); }); }),
        give_up_(loop, [this] { end(kClosedByUs); }),
        peer_watch_(loop, fd.get(), [this](PeerWatch::Loss loss) { on_peer_lost(loss); }) {
    tune_tcp(fd.get());
    error_code error;
    socket_.assign({AF_UNSPEC, 0}, fd.get(), error);
    if (!error) fd.release();  // otherwise the first read or write reports it
    socket_.non_blocking(true, error);
  }

  void start_tls(ssl_st* ssl) {
    tls_.emplace(ssl);
    // What is pending keeps its place: a read its target, and a write its bytes.
    std::swap(input_, encrypted_input_);
    std::swap(output_, encrypted_);
    unsent_encrypted_ = unsent_;
    catch_up_.schedule();
  }

  void read() {
    if (is_reading_ || is_closed_) return;
    if (has_peer_finished_) return catch_up_.schedule();
    is_reading_ = true;
    ReadBuffer& target = socket_input();
    target.drop_used(2 * read_size_);
    socket_.async_read_some(asio::buffer(target.bytes.prepare(read_size_), read_size_),
                            [self = shared_from_this()](error_code error, std::size_t count) {
                              self->socket_input().bytes.commit(count);
                              // Large reads while they come back full, and little memory otherwise.
                              self->read_size_ = std::clamp(2 * count, kMinReadSize, kMaxReadSize);
                              self->after_read(error, count);
                            });
  }

  void acknowledge() {
    const int on = 1;
    ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
  }

  void prefer_throughput() {
    const int backlog = kMiB;
    ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &backlog, sizeof backlog);
  }

  bool try_read_into(std::span<char> target) {
    if (tls_ || is_reading_ || is_closed_) return false;
    is_reading_ = true;
    socket_.async_read_some(asio::buffer(target.data(), target.size()),
                            [self = shared_from_this()](error_code error, std::size_t count) {
                              self->after_read(error, count);
                            });
    return true;
  }

  void write(std::string_view bytes, std::shared_ptr<const Buffer> owner) {
    if (is_closed_ || is_ending_writes_ || bytes.empty()) return;
    owner ? output_.share(bytes, std::move(owner)) : output_.copy(bytes);
    unsent_ += bytes.size();
    flush_.schedule();
  }

  void end_writes() {
    is_ending_writes_ = true;
    if (!is_closed_) flush_.schedule();
  }

  void finish() {
    if (is_closed_ || std::exchange(is_finishing_, true)) return;
    const bool is_handshaking = tls_ && !tls_->is_established();
    give_up_.start(is_handshaking && unsent_ == 0 ? Duration::zero() : kFinishTimeout);
    end_writes();
    read();
  }

  void abort() {
    if (is_closed_) return;
    error_code ignored;
    socket_.set_option(asio::socket_base::linger(true, 0), ignored);
    close();
    give_up_.start(Duration::zero());
  }

  const TlsLayer* tls() const { return tls_ ? &*tls_ : nullptr; }

  void close() {
    is_closed_ = true;
    flush_.cancel();
    catch_up_.cancel();
    give_up_.cancel();
    peer_watch_.stop();
    error_code ignored;
    socket_.close(ignored);
  }

  Observer* observer_ = nullptr;
  ReadBuffer input_;
  std::size_t unsent_ = 0;
  std::uint64_t total_sent_ = 0;
  bool allows_half_close_ = false;

 private:
  using Socket =
      asio::basic_stream_socket<asio::generic::stream_protocol, asio::io_context::executor_type>;

  ReadBuffer& socket_input() { return tls_ ? encrypted_input_ : input_; }
  SendQueue& socket_output() { return tls_ ? encrypted_ : output_; }

  // A lack of memory, ours or the observer's, costs this connection and no other.
  template <typename Work>
  void guarded(Work work) {
    const auto self = shared_from_this();
    if (const auto failure = contain(work)) end(failure->message);
  }

  void after_read(error_code error, std::size_t count) {
    is_reading_ = false;
    if (is_closed_) return;
    if (error && error != asio::error::eof) return end(error.message());
    if (error) has_peer_finished_ = true;
    guarded([&] { deliver(count); });
  }

  void deliver(std::size_t count) {
    catch_up_.cancel();
    if (tls_) {
      count = decrypt();
      if (tls_->state() == TlsLayer::State::failed) return fail_tls();
    }
    if (is_finishing_) input_.used = input_.bytes.size();
    if (count > 0 && !is_finishing_) return observer_->on_read(count);
    if (!has_peer_finished_) return read();
    if (is_finishing_ && !has_shut_down_) return;
    if (allows_half_close_ && !is_finishing_) return observer_->on_read_ended();
    end("the peer closed the connection");
  }

  std::size_t decrypt() {
    input_.drop_used(4 * read_size_);
    const std::size_t size_before = input_.bytes.size();
    const bool was_established = tls_->is_established();
    tls_->decrypt(encrypted_input_.unused(), input_.bytes);
    encrypted_input_.used = encrypted_input_.bytes.size();
    if (tls_->state() == TlsLayer::State::closed_by_peer) has_peer_finished_ = true;
    if (tls_->has_output() || tls_->is_established() != was_established) flush_.schedule();
    return input_.bytes.size() - size_before;
  }

  void fail_tls() {
    const Buffer alert = tls_->take_output();
    if (encrypted_.empty()) {
      ::send(socket_.native_handle(), alert.data(), alert.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    end(tls_->failure());
  }

  void encrypt() {
    while (tls_->is_established() && !output_.empty() && unsent_encrypted_ < kMaxEncryptedAhead) {
      const std::string_view piece = output_.segments().front().bytes.substr(0, kMaxEncryptedAhead);
      tls_->encrypt(piece);
      unsent_encrypted_ += piece.size();
      output_.drop_front(piece.size());
    }
    if (is_ending_writes_ && output_.empty() && !std::exchange(has_closed_tls_, true)) {
      tls_->close();
    }
    if (!tls_->has_output()) return;
    auto owner = std::make_shared<const Buffer>(tls_->take_output());
    encrypted_.share(owner->view(), owner);
  }

  void flush() {
    if (is_writing_ || has_shut_down_) return;
    if (tls_) encrypt();
    if (tls_ && tls_->state() == TlsLayer::State::failed) return fail_tls();
    if (socket_output().empty()) {
      if (is_ending_writes_ && output_.empty()) shut_down();
      return;
    }
    boost::container::static_vector<asio::const_buffer, kMaxSegmentsPerWrite> buffers;
    for (const SendQueue::Segment& segment : socket_output().segments()) {
      if (buffers.size() == kMaxSegmentsPerWrite) break;
      buffers.emplace_back(segment.bytes.data(), segment.bytes.size());
    }
    // At once if the socket has room: through Asio, the result would take two more looks for
    // events.
    error_code error;
    const std::size_t sent = socket_.write_some(buffers, error);
    if (error != asio::error::would_block) return after_write(error, sent);
    is_writing_ = true;
    socket_.async_write_some(buffers,
                             [self = shared_from_this()](error_code failure, std::size_t count) {
                               self->after_write(failure, count);
                             });
  }

  void after_write(error_code error, std::size_t count) {
    is_writing_ = false;
    if (is_closed_) return;
    if (error) return end(error.message());
    socket_output().drop_front(count);
    if (tls_) {
      // The writer counts its own bytes, which are fewer, and the last of them leaves last.
      count = unsent_encrypted_ - std::min(unsent_encrypted_, encrypted_.size());
      unsent_encrypted_ -= count;
    }
    unsent_ -= count;
    total_sent_ += count;
    if (unsent_ > 0 || tls_ || is_ending_writes_) flush_.schedule();
    if (is_finishing_) give_up_.start(kFinishTimeout);
    if (count > 0) guarded([this] { observer_->on_sent(); });
  }

  void shut_down() {
    has_shut_down_ = true;
    if (has_peer_finished_ && is_finishing_) return end(kClosedByUs);
    error_code ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
  }

  void on_peer_lost(PeerWatch::Loss loss) {
    if (loss == PeerWatch::Loss::silent) {
      return end("its machine has not answered for " + format_duration(PeerWatch::kPatience));
    }
    // A socket that both sides have shut down looks the same, and may still hold input.
    if (!has_shut_down_) end("the peer reset the connection");
  }

  void end(const std::string& reason) {
    const auto self = shared_from_this();
    close();
    if (Observer* observer = std::exchange(observer_, nullptr)) observer->on_closed(reason);
  }

  Socket socket_;
  std::size_t read_size_ = kMinReadSize;
  SendQueue output_;
  std::optional<TlsLayer> tls_;
  ReadBuffer encrypted_input_;
  SendQueue encrypted_;
  std::size_t unsent_encrypted_ = 0;  // the part of unsent_ that encrypted_ stands for
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool is_ending_writes_ = false;
  bool is_finishing_ = false;
  bool has_closed_tls_ = false;
  bool has_shut_down_ = false;
  bool has_peer_finished_ = false;
  bool is_closed_ = false;
  Deferred flush_;
  Deferred catch_up_;  // with what was read earlier
  Timer give_up_;
  PeerWatch peer_watch_;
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
void Wire::prefer_throughput() { impl_->prefer_throughput(); }
void Wire::acknowledge() { impl_->acknowledge(); }

std::string_view Wire::input() const { return impl_->input_.unused(); }
void Wire::consume(std::size_t count) { impl_->input_.used += count; }
void Wire::write(std::string_view bytes) { impl_->write(bytes, nullptr); }

void Wire::write(std::string_view bytes, std::shared_ptr<const Buffer> owner) {
  impl_->write(bytes, bytes.size() >= kCopyLimit ? std::move(owner) : nullptr);
}

void Wire::write(Buffer bytes) {
  if (bytes.size() < kCopyLimit) return write(bytes.view());
  const auto owner = std::make_shared<const Buffer>(std::move(bytes));
  write(owner->view(), owner);
}

const TlsLayer* Wire::tls() const { return impl_->tls(); }
std::size_t Wire::unsent() const { return impl_->unsent_; }
std::uint64_t Wire::total_sent() const { return impl_->total_sent_; }
void Wire::allow_half_close(bool is_allowed) { impl_->allows_half_close_ = is_allowed; }
void Wire::end_writes() { impl_->end_writes(); }
void Wire::finish() { impl_->finish(); }
void Wire::abort() { impl_->abort(); }

}  // namespace exec_server
