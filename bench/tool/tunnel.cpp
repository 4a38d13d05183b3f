#include "bench/tool/tunnel.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <stdexcept>

#include "support/text.h"

namespace exec_server::bench {
namespace {

constexpr std::size_t kTlsRecordSize = 16'384;
constexpr timeval kPatience{.tv_sec = 20};

void require(bool holds, std::string_view what) {
  if (!holds) throw std::runtime_error(fmt::format("{} failed: {}", what, describe_errno(errno)));
}

}  // namespace

ProxyTunnel::ProxyTunnel(SSL_CTX* context, std::uint16_t proxy_port, const std::string& authority)
    : socket_(socket(AF_INET, SOCK_STREAM, 0)),
      tls_(SSL_new(context), SSL_free),
      buffer_(kTlsRecordSize) {
  const int fd = socket_.get();
  const int on = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
  const sockaddr_in address{AF_INET, htons(proxy_port), {htonl(INADDR_LOOPBACK)}};
  require(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "connect");

  const std::string request = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n\r\n", authority);
  require(write_all(fd, request) == 0, "sending CONNECT");
  std::string answer;
  while (!answer.ends_with("\r\n\r\n")) {
    const ssize_t size = recv(fd, buffer_.data(), buffer_.size(), 0);
    require(size > 0, "CONNECT");
    answer.append(buffer_.data(), static_cast<std::size_t>(size));
  }
  if (!answer.starts_with("HTTP/1.1 200"))
    throw std::runtime_error("CONNECT: " + printable(answer));

  SSL_set_fd(tls_.get(), fd);
  require(SSL_connect(tls_.get()) == 1, "the TLS handshake");
}

void ProxyTunnel::send(std::string_view bytes) {
  std::size_t written = 0;
  require(SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &written) == 1, "sending");
}

std::string_view ProxyTunnel::receive() {
  std::size_t size = 0;
  require(SSL_read_ex(tls_.get(), buffer_.data(), buffer_.size(), &size) == 1, "receiving");
  return {buffer_.data(), size};
}

}  // namespace exec_server::bench
