#include "net/listener.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "net/fd_watch.h"
#include "protocol/url.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int kMaxAcceptsPerTurn = 64;
constexpr auto kAcceptRetryDelay = std::chrono::milliseconds(20);

template <typename Address>
sockaddr* as_sockaddr(Address& address) {
  return reinterpret_cast<sockaddr*>(&address);
}

[[noreturn]] void cannot_listen(const std::string& where, const std::string& cause) {
  throw ConfigError(fmt::format("cannot listen on {}: {}", where, cause));
}

void remove_stale_socket(const std::string& path, sockaddr_un& address) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode)) cannot_listen(path, "it exists and is not a socket");
  const UniqueFd probe(::socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  if (::connect(probe.get(), as_sockaddr(address), sizeof address) == 0 || errno == EAGAIN) {
    cannot_listen(path, "it is in use by a running server");
  }
  if (errno != ECONNREFUSED || ::unlink(path.c_str()) != 0) {
    cannot_listen(path, describe_errno(errno));
  }
}

// Closing resets a connection that came after the last accept. A SYN that is dropped instead comes
// again and is refused, which its sender can safely retry elsewhere.
void drop_new_connections(int listening) {
  constexpr std::uint32_t kTcpFlagsOffset = 13;
  std::array<sock_filter, 4> steps{{
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kTcpFlagsOffset),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, 0),
      BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
  }};
  const sock_fprog filter{steps.size(), steps.data()};
  ::setsockopt(listening, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}

}  // namespace

std::optional<TcpEndpoint> TcpEndpoint::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view host = text.substr(0, colon);
  const auto address =
      IpAddress::parse(equals_ignoring_case(host, "localhost") ? "127.0.0.1" : host);
  const auto port = parse_unsigned(text.substr(colon + 1));
  if (!address || !port || *port > UINT16_MAX || address->is_v6 != host.starts_with('[')) {
    return std::nullopt;
  }
  return TcpEndpoint{*address, static_cast<std::uint16_t>(*port)};
}

std::string TcpEndpoint::to_string() const {
  const std::string host = address.to_string();
  return address.is_v6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

bool is_loopback_host(std::string_view host_header) {
  if (host_header.find_first_of("@/\\?#") != std::string_view::npos) return false;
  const auto url = parse_url("http://" + std::string(host_header));
  if (!url) return false;
  if (const auto address = IpAddress::parse(url->host)) return address->is_loopback();
  return url->host == "localhost" || url->host == "localhost.";
}

class Listener::Acceptor {
 public:
  Acceptor(EventLoop& loop, UniqueFd socket, OnAccept on_accept)
      : socket_(std::move(socket)),
        on_accept_(std::move(on_accept)),
        watch_(loop, socket_.get(), [this] { accept_some(kMaxAcceptsPerTurn); }),
        retry_(loop, [this] { accept_some(kMaxAcceptsPerTurn); }) {
    refill_reserve();
    watch_.wait();
  }

  void accept_the_last() {
    drop_new_connections(socket_.get());
    accept_some(SOMAXCONN);
  }

 private:
  void accept_some(int most) {
    for (int count = 0; count < most; ++count) {
      refill_reserve();
      UniqueFd client = accept_one();
      const bool is_last_resort = !client && (errno == EMFILE || errno == ENFILE) && reserve_;
      if (is_last_resort) {
        reserve_.reset();
        client = accept_one();
      }
      if (client) {
        on_accept_(std::move(client), is_last_resort);
      } else if (errno == EAGAIN) {
        break;
      } else if (errno != ECONNABORTED && errno != EINTR) {
        return retry_.start(kAcceptRetryDelay);  // the socket stays readable, so waiting would spin
      }
    }
    refill_reserve();
    watch_.wait();
  }

  void refill_reserve() {
    if (!reserve_) reserve_.reset(::fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0));
  }

  UniqueFd accept_one() {
    return UniqueFd(::accept4(socket_.get(), nullptr, nullptr, kSocketFlags));
  }

  UniqueFd socket_;
  UniqueFd reserve_;
  OnAccept on_accept_;
  FdWatch watch_;
  Timer retry_;
};

UniqueFd listen_on(const TcpEndpoint& endpoint) {
  const bool is_v6 = endpoint.address.is_v6;
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
  std::memcpy(&v4.sin_addr, endpoint.address.bytes.data(), sizeof v4.sin_addr);
  std::memcpy(&v6.sin6_addr, endpoint.address.bytes.data(), sizeof v6.sin6_addr);
  sockaddr* address = is_v6 ? as_sockaddr(v6) : as_sockaddr(v4);
  const socklen_t size = is_v6 ? sizeof v6 : sizeof v4;

  UniqueFd socket(::socket(address->sa_family, SOCK_STREAM | kSocketFlags, 0));
  const int on = 1;
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(socket.get(), address, size) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    cannot_listen(endpoint.to_string(), describe_errno(errno));
  }
  return socket;
}

TcpEndpoint local_endpoint(int socket) {
  sockaddr_in6 address{};  // its port lies where sockaddr_in has its own
  socklen_t size = sizeof address;
  ::getsockname(socket, as_sockaddr(address), &size);
  const auto ip = IpAddress::from_sockaddr(*as_sockaddr(address));
  return ip ? TcpEndpoint{*ip, ntohs(address.sin6_port)} : TcpEndpoint{};
}

Listener::Listener(EventLoop& loop, UniqueFd listening, OnAccept on_accept)
    : port_(local_endpoint(listening.get()).port) {
  ::fcntl(listening.get(), F_SETFL, O_NONBLOCK);
  acceptor_ = std::make_unique<Acceptor>(loop, std::move(listening), std::move(on_accept));
}

Listener::Listener(EventLoop& loop, const std::string& path, mode_t mode, OnAccept on_accept) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    cannot_listen(path,
                  fmt::format("a socket's path has at most {} bytes", sizeof address.sun_path - 1));
  }
  path.copy(address.sun_path, path.size());
  remove_stale_socket(path, address);

  // Nobody can connect before listen(), so the mode is in force from the first client on.
  UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  struct stat status {};
  if (!socket || ::bind(socket.get(), as_sockaddr(address), sizeof address) != 0 ||
      ::chmod(path.c_str(), mode) != 0 || ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::stat(path.c_str(), &status) != 0) {
    cannot_listen(path, describe_errno(errno));
  }
  path_ = path;
  inode_ = status.st_ino;
  acceptor_ = std::make_unique<Acceptor>(loop, std::move(socket), std::move(on_accept));
}

void Listener::close() {
  if (acceptor_) std::exchange(acceptor_, nullptr)->accept_the_last();
}

Listener::~Listener() {
  // A successor may have put its own socket there.
  struct stat status {};
  if (!path_.empty() && ::stat(path_.c_str(), &status) == 0 && status.st_ino == inode_) {
    ::unlink(path_.c_str());
  }
}

}  // namespace exec_server
