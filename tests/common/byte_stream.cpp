#include "tests/common/byte_stream.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "support/text.h"

namespace exec_server::test {
namespace {

using SslContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

bool poll_until(std::vector<pollfd> watched, const UniqueFd* interrupt, TimePoint deadline) {
  watched.push_back({interrupt != nullptr ? interrupt->get() : -1, POLLIN, 0});
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const int ready =
        ::poll(watched.data(), watched.size(), static_cast<int>(std::max(left, 0ms).count()));
    if (watched.back().revents != 0) throw Closed("interrupted");
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

// What to wait for after a call that made no progress; 0 if the stream is over.
short events_awaited(SSL* tls, long result, short usual) {
  if (tls == nullptr) return result < 0 && errno == EAGAIN ? usual : short{0};
  const int error = SSL_get_error(tls, static_cast<int>(result));
  ERR_clear_error();
  if (error == SSL_ERROR_WANT_READ) return POLLIN;
  return error == SSL_ERROR_WANT_WRITE ? POLLOUT : 0;
}

}  // namespace

void ByteStream::FreeSsl::operator()(SSL* ssl) const { SSL_free(ssl); }

ByteStream::ByteStream(UniqueFd fd) : fd_(std::move(fd)) {
  // OpenSSL and pipes have no MSG_NOSIGNAL.
  std::signal(SIGPIPE, SIG_IGN);
  ::fcntl(fd_.get(), F_SETFL, ::fcntl(fd_.get(), F_GETFL) | O_NONBLOCK);
}

void ByteStream::start_tls_client(const std::string& host, const std::string& ca_file) {
  const SslContext context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_load_verify_file(context.get(), ca_file.c_str());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  tls_.reset(SSL_new(context.get()));
  SSL_set1_host(tls_.get(), host.c_str());
  SSL_set_connect_state(tls_.get());
  finish_handshake();
}

void ByteStream::start_tls_server(const Certificate& certificate) {
  const SslContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_use_certificate_chain_file(context.get(), certificate.cert_file.c_str());
  SSL_CTX_use_PrivateKey_file(context.get(), certificate.key_file.c_str(), SSL_FILETYPE_PEM);
  tls_.reset(SSL_new(context.get()));
  SSL_set_accept_state(tls_.get());
  finish_handshake();
}

void ByteStream::finish_handshake() {
  SSL_set_fd(tls_.get(), fd());
  SSL_set_mode(tls_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  ERR_clear_error();
  for (int result = 0; (result = SSL_do_handshake(tls_.get())) != 1;) {
    const short events = events_awaited(tls_.get(), result, POLLIN);
    if (events == 0) throw Closed("the TLS handshake failed");
    if (!ready_by(events, Clock::now() + patience)) {
      throw TimedOut("a TLS handshake");
    }
  }
}

std::size_t ByteStream::write_until_stalled(std::string_view bytes, Duration limit) {
  std::size_t written = 0;
  while (written < bytes.size()) {
    const std::string_view rest = bytes.substr(written, 1 << 20);
    const long count = tls_ ? SSL_write(tls_.get(), rest.data(), static_cast<int>(rest.size()))
                            : ::write(fd(), rest.data(), rest.size());
    if (count > 0) {
      written += static_cast<std::size_t>(count);
      continue;
    }
    const short events = events_awaited(tls_.get(), count, POLLOUT);
    if (events == 0) throw Closed("the peer closed the connection while we wrote");
    if (!ready_by(events, Clock::now() + limit)) break;
  }
  return written;
}

void ByteStream::write(std::string_view bytes) {
  if (write_until_stalled(bytes, patience) < bytes.size()) throw TimedOut("the peer to read");
}

bool ByteStream::ready_by(short events, TimePoint deadline) const {
  return poll_until({{fd(), events, 0}}, interrupt_.get(), deadline);
}

// Adds to the unread bytes or finds the end; false if neither happened in time.
bool ByteStream::fill_within(Duration limit) {
  const TimePoint deadline = Clock::now() + limit;
  std::array<char, 64 * 1024> piece;
  while (!ended_) {
    const long count = tls_ ? SSL_read(tls_.get(), piece.data(), static_cast<int>(piece.size()))
                            : ::read(fd(), piece.data(), piece.size());
    if (count > 0) {
      unread_.append(piece.data(), static_cast<std::size_t>(count));
      break;
    }
    const short events = events_awaited(tls_.get(), count, POLLIN);
    ended_ = events == 0;
    if (!ended_ && !ready_by(events, deadline)) return false;
  }
  return true;
}

void ByteStream::fill(Duration limit) {
  if (ended_) throw Closed("the peer closed the connection; unread: " + printable(unread_));
  if (!fill_within(limit)) throw TimedOut("more bytes; unread: " + printable(unread_));
}

std::string ByteStream::read_some(std::size_t most, Duration limit) {
  if (!readable_within(limit)) throw TimedOut("bytes or the end of the connection");
  return read_exactly(std::min(most, unread_.size()));
}

std::string ByteStream::read_exactly(std::size_t size) {
  while (unread_.size() < size) {
    fill(patience);
  }
  std::string bytes = unread_.substr(0, size);
  unread_.erase(0, size);
  return bytes;
}

std::string ByteStream::read_until(std::string_view delimiter, Duration limit) {
  std::size_t searched = 0;
  std::size_t found = 0;
  while ((found = unread_.find(delimiter, searched)) == std::string::npos) {
    searched = unread_.size() - std::min(unread_.size(), delimiter.size());
    fill(limit);
  }
  std::string bytes = read_exactly(found + delimiter.size());
  bytes.resize(found);
  return bytes;
}

std::string ByteStream::read_to_end(Duration limit) {
  while (!ended_) {
    fill(limit);
  }
  return std::exchange(unread_, {});
}

bool ByteStream::readable_within(Duration limit) { return !unread_.empty() || fill_within(limit); }

bool ByteStream::closes_within(Duration limit) {
  const TimePoint deadline = Clock::now() + limit;
  while (!ended_ && fill_within(deadline - Clock::now())) {
    unread_.clear();
  }
  return ended_;
}

void ByteStream::shutdown_write() {
  if (tls_) SSL_shutdown(tls_.get());
  ERR_clear_error();
  ::shutdown(fd(), SHUT_WR);
}

void ByteStream::close() {
  tls_.reset();
  fd_.reset();
  ended_ = true;
}

void ByteStream::reset() {
  const linger at_once{1, 0};
  ::setsockopt(fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  close();
}

std::size_t wait_for_any(const std::vector<ByteStream*>& streams, Duration limit) {
  const TimePoint deadline = Clock::now() + limit;
  while (true) {
    std::vector<pollfd> watched;
    for (ByteStream* stream : streams) {
      if (stream->readable_within(0s)) return watched.size();
      watched.push_back({stream->fd(), POLLIN, 0});
    }
    if (!poll_until(std::move(watched), streams.at(0)->interrupt_.get(), deadline)) {
      throw TimedOut("bytes on any connection");
    }
  }
}

}  // namespace exec_server::test
