#include "tests/common/sockets.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "support/text.h"

namespace exec_server::test {
namespace {

struct SocketAddress {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
    sockaddr_un local{};
  };
  socklen_t size = 0;

  UniqueFd open() const { return UniqueFd(::socket(any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0)); }
};

SocketAddress loopback_address(const std::string& host, int port) {
  SocketAddress address;
  if (host == "::1") {
    address.v6 = {AF_INET6, htons(static_cast<std::uint16_t>(port)), 0, in6addr_loopback, 0};
    address.size = sizeof address.v6;
    return address;
  }
  const std::string literal = host == "localhost" ? "127.0.0.1" : host;
  address.v4 = {AF_INET, htons(static_cast<std::uint16_t>(port)), {}, {}};
  address.size = sizeof address.v4;
  if (!literal.starts_with("127.") ||
      ::inet_pton(AF_INET, literal.c_str(), &address.v4.sin_addr) != 1) {
    throw std::invalid_argument("tests stay on loopback, and " + host + " is not");
  }
  return address;
}

SocketAddress unix_address(const std::string& path) {
  SocketAddress address;
  address.local.sun_family = AF_UNIX;
  path.copy(address.local.sun_path, sizeof address.local.sun_path - 1);
  address.size = sizeof address.local;
  return address;
}

ByteStream without_send_delay(UniqueFd fd) {
  const int on = 1;
  ::setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return ByteStream(std::move(fd));
}

}  // namespace

Endpoint::Endpoint(const std::string& url) {
  const std::size_t separator = url.find("://");
  if (separator == std::string::npos) throw std::invalid_argument("not a URL: " + url);
  scheme = url.substr(0, separator);
  host = url.substr(separator + 3);
  if (scheme == "unix") return;
  if (const std::size_t slash = host.find('/'); slash != std::string::npos) {
    target = host.substr(slash);
    host.resize(slash);
  }
  authority = host;
  port = authority.substr(authority.rfind(':') + 1);
  host.resize(authority.rfind(':'));
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
}

ByteStream dial(const std::string& url, const std::string& ca_file) {
  const Endpoint endpoint(url);
  const SocketAddress address = endpoint.scheme == "unix"
                                    ? unix_address(endpoint.host)
                                    : loopback_address(endpoint.host, std::stoi(endpoint.port));
  UniqueFd fd = address.open();
  if (::connect(fd.get(), &address.any, address.size) != 0) {
    throw Closed("cannot connect to " + url + ": " + describe_errno(errno));
  }
  ByteStream stream = without_send_delay(std::move(fd));
  if (endpoint.scheme == "wss" || endpoint.scheme == "https") {
    stream.start_tls_client(endpoint.host, ca_file);
  }
  return stream;
}

Port::Port(const std::string& address, int number) {
  SocketAddress local = loopback_address(address, number);
  fd_ = local.open();
  if (::bind(fd_.get(), &local.any, local.size) != 0) {
    throw std::runtime_error("cannot bind " + address + ": " + describe_errno(errno));
  }
  ::getsockname(fd_.get(), &local.any, &local.size);
  const bool v6 = local.any.sa_family == AF_INET6;
  number_ = ntohs(v6 ? local.v6.sin6_port : local.v4.sin_port);
  authority_ = (v6 ? "[" + address + "]" : address) + ":" + std::to_string(number_);
}

void Port::listen(int backlog) const { ::listen(fd_.get(), backlog); }

ByteStream Port::accept(Duration limit) const {
  pollfd watched{fd_.get(), POLLIN, 0};
  if (::poll(&watched, 1, static_cast<int>(limit / 1ms)) <= 0) throw TimedOut("a connection");
  UniqueFd fd(::accept4(fd_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!fd) throw Closed("cannot accept: " + describe_errno(errno));
  return without_send_delay(std::move(fd));
}

void Port::stop() const { ::shutdown(fd_.get(), SHUT_RDWR); }

}  // namespace exec_server::test
