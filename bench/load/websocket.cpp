#include "bench/load/websocket.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <climits>
#include <optional>
#include <stdexcept>

#include "support/text.h"
#include "support/units.h"

namespace exec_server::bench {
namespace {

constexpr unsigned kFinal = 0x80;
constexpr unsigned kMasked = 0x80;
constexpr unsigned kText = 1;
constexpr unsigned kClose = 8;
constexpr std::size_t kReadSize = 256 * kKiB;

struct Frame {
  bool is_final;
  unsigned opcode;
  std::string_view payload;
};

// Takes a frame from the front of `input`, if a whole one is there.
std::optional<Frame> take_frame(std::string_view& input) {
  const auto byte = [&](std::size_t at) -> unsigned {
    return static_cast<std::uint8_t>(input[at]);
  };
  if (input.size() < 2) return std::nullopt;
  std::size_t size = byte(1);
  const std::size_t header = size < 126 ? 2 : size == 126 ? 4 : 10;
  if (input.size() < header) return std::nullopt;
  if (header > 2) size = 0;
  for (std::size_t at = 2; at < header; ++at) {
    size = size << 8 | byte(at);
  }
  if (input.size() - header < size) return std::nullopt;
  const Frame frame{(byte(0) & kFinal) != 0, byte(0) & 0x0f, input.substr(header, size)};
  input.remove_prefix(header + size);
  return frame;
}

void switch_on(int fd, int tcp_option) {
  const int on = 1;
  setsockopt(fd, IPPROTO_TCP, tcp_option, &on, sizeof on);
}

}  // namespace

void check_system_call(std::int64_t result, std::string_view what) {
  if (result < 0) throw std::runtime_error(std::string(what) + ": " + describe_errno(errno));
}

WebSocket::WebSocket(std::uint16_t port) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  check_system_call(fd(), "socket");
  switch_on(fd(), TCP_NODELAY);
  const timeval patience{.tv_sec = 20};
  setsockopt(fd(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  check_system_call(connect(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
                    "connect");

  std::string upgrade =
      "GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
      "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";
  queue(upgrade);
  flush();
  while (inbox_.view().find("\r\n\r\n") == std::string_view::npos) {
    read_some();
  }
  if (!inbox_.view().starts_with("HTTP/1.1 101")) {
    throw std::runtime_error("the upgrade was refused: " + printable(inbox_.view()));
  }
  inbox_.drop_front(inbox_.view().find("\r\n\r\n") + 4);
}

std::string WebSocket::frame(std::string_view payload) {
  const std::size_t size = payload.size();
  const int size_bytes = size < 126 ? 0 : size <= 0xffff ? 2 : 8;
  std::string bytes(1, static_cast<char>(kFinal | kText));
  bytes += static_cast<char>(kMasked | (size_bytes == 0 ? size : size_bytes == 2 ? 126 : 127));
  for (int i = size_bytes - 1; i >= 0; --i) {
    bytes += static_cast<char>(size >> (8 * i));
  }
  return bytes.append(4, '\0').append(payload);
}

bool WebSocket::flush() {
  if (outbox_.empty()) return true;
  const msghdr batch{.msg_iov = outbox_.data(),
                     .msg_iovlen = std::min<std::size_t>(outbox_.size(), IOV_MAX)};
  const ssize_t result = sendmsg(fd(), &batch, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (result < 0 && errno == EAGAIN) return false;
  check_system_call(result, "send");

  auto sent = static_cast<std::size_t>(result);
  auto unsent = outbox_.begin();
  for (; unsent != outbox_.end() && sent >= unsent->iov_len; ++unsent) {
    sent -= unsent->iov_len;
  }
  if (sent > 0) *unsent = {static_cast<char*>(unsent->iov_base) + sent, unsent->iov_len - sent};
  outbox_.erase(outbox_.begin(), unsent);
  return outbox_.empty();
}

void WebSocket::receive(const std::function<void(std::string_view)>& on_message) {
  read_some();
  std::string_view input = inbox_.view();
  while (const auto next = take_frame(input)) {
    if (next->opcode == kClose) throw std::runtime_error("closed: " + printable(next->payload));
    if (next->opcode > kClose) continue;  // neither server insists on a pong
    if (next->is_final && fragments_.empty()) {
      on_message(next->payload);
      continue;
    }
    fragments_.append(next->payload);
    if (next->is_final) {
      on_message(fragments_.view());
      fragments_.clear();
    }
  }
  if (input.size() < inbox_.size()) inbox_.drop_front(inbox_.size() - input.size());
}

void WebSocket::read_some() {
  const ssize_t size = recv(fd(), inbox_.prepare(kReadSize), kReadSize, 0);
  check_system_call(size, "receive");
  if (size == 0) throw std::runtime_error("the server dropped the connection");
  inbox_.commit(static_cast<std::size_t>(size));
  // The reference leaves Nagle's algorithm on, so a delayed ACK would stall it for 40 ms.
  switch_on(fd(), TCP_QUICKACK);
}

}  // namespace exec_server::bench
