#include "sandbox/network/gateway.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "sandbox/network/catch_all.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

constexpr std::uint16_t kDnsPort = 53;
constexpr IpAddress kEveryAddress{};
constexpr IpAddress kLoopbackV4{.bytes = {127, 0, 0, 1}};
constexpr IpAddress kLoopbackV6{.is_v6 = true,
                                .bytes = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

int bind_socket(int socket, const TcpEndpoint& endpoint) {
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
  std::memcpy(&v4.sin_addr, endpoint.address.bytes.data(), sizeof v4.sin_addr);
  std::memcpy(&v6.sin6_addr, endpoint.address.bytes.data(), sizeof v6.sin6_addr);
  return endpoint.address.is_v6 ? ::bind(socket, reinterpret_cast<sockaddr*>(&v6), sizeof v6)
                                : ::bind(socket, reinterpret_cast<sockaddr*>(&v4), sizeof v4);
}

}  // namespace

SandboxGateway::SandboxGateway(EventLoop& loop, Sandbox& sandbox, Door& door,
                               CertificateAuthority& authority, const SandboxPorts& ports,
                               OnMissed on_missed)
    : sandbox_(sandbox), relay_(loop, [&sandbox](int domain) {
        auto socket = sandbox.make_socket(NetworkSide::inside, domain, SOCK_STREAM);
        return socket ? std::move(*socket) : UniqueFd();
      }) {
  constexpr NetworkSide kGateway = NetworkSide::gateway, kInside = NetworkSide::inside;
  udp_name_servers_.emplace_back(loop, names_,
                                 bind(kGateway, SOCK_DGRAM, {kEveryAddress, kDnsPort}));
  // A resolver that finds no resolv.conf asks here.
  udp_name_servers_.emplace_back(loop, names_, bind(kInside, SOCK_DGRAM, {kLoopbackV4, kDnsPort}));
  if (!ports.caught.contains(kDnsPort)) {
    tcp_name_server_.emplace(loop, names_, bind(kGateway, SOCK_STREAM, {kEveryAddress, kDnsPort}));
  }

  const auto locate = [this](const TcpEndpoint& dialled) {
    return CaughtAddress{names_.host_at(dialled.address), dialled.port};
  };
  UniqueFd for_all;
  if (sandbox.catches_all_ports()) {
    for_all = bind(kGateway, SOCK_STREAM, {kEveryAddress, kCatchAllPort});
    const int on = 1;
    if (::setsockopt(for_all.get(), SOL_IP, IP_TRANSPARENT, &on, sizeof on) != 0) for_all.reset();
  }
  const bool catches_all = static_cast<bool>(for_all);
  if (catches_all) door.listen_caught(std::move(for_all), authority, locate);
  for (const std::uint16_t port : ports.caught) {
    if (catches_all && port != kDnsPort) continue;
    door.listen_caught(bind(kGateway, SOCK_STREAM, {kEveryAddress, port}), authority, locate);
  }
  for (const std::uint16_t port : ports.caught_on_loopback) {
    if (ports.forwarded.contains(port) || ports.published.contains(port)) continue;
    for (UniqueFd& socket : listen_on_localhost(kInside, port)) {
      door.listen_caught(std::move(socket), authority, locate);
    }
  }
  for (const std::uint16_t port : ports.forwarded) {
    for (UniqueFd& socket : listen_on_localhost(kInside, port)) {
      relay_.listen(std::move(socket), port, PortRelay::Direction::outwards);
    }
  }
  for (const std::uint16_t port : ports.published) {
    for (UniqueFd& socket : listen_on_localhost(std::nullopt, port)) {
      relay_.listen(std::move(socket), port, PortRelay::Direction::inwards);
    }
  }

  if (catches_all) return;
  knocks_.emplace(
      loop, bind(kGateway, SOCK_RAW, {}),
      [this, caught = ports.caught, on_missed = std::move(on_missed)](const TcpEndpoint& dialled) {
        if (dialled.port == kDnsPort || caught.contains(dialled.port)) return;
        on_missed(names_.host_at(dialled.address), dialled.port);
      });
}

UniqueFd SandboxGateway::listen_inside() {
  return bind(NetworkSide::inside, SOCK_STREAM, {kLoopbackV4, 0});
}

bool SandboxGateway::has_settled() {
  if (knocks_) knocks_->take_waiting();
  return !relay_.has_output();
}

// As the owner of the sandbox's user namespace, we may bind its low ports from out here.
Result<UniqueFd, int> SandboxGateway::try_bind(Place place, int type, const TcpEndpoint& endpoint) {
  const int domain = endpoint.address.is_v6 ? AF_INET6 : AF_INET;
  auto socket = place ? sandbox_.make_socket(*place, domain, type)
                      : UniqueFd(::socket(domain, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return socket;
  const int on = 1;
  if (!*socket || ::setsockopt(socket->get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind_socket(socket->get(), endpoint) != 0 ||
      (type == SOCK_STREAM && ::listen(socket->get(), SOMAXCONN) != 0)) {
    return errno;
  }
  return socket;
}

UniqueFd SandboxGateway::bind(Place place, int type, const TcpEndpoint& endpoint) {
  auto socket = try_bind(place, type, endpoint);
  if (socket) return std::move(*socket);
  throw ConfigError(fmt::format("cannot listen on {} {}: {}", endpoint.to_string(),
                                place ? "in the sandbox" : "for --publish",
                                describe_errno(socket.error())));
}

std::vector<UniqueFd> SandboxGateway::listen_on_localhost(Place place, std::uint16_t port) {
  std::vector<UniqueFd> sockets;
  sockets.push_back(bind(place, SOCK_STREAM, {kLoopbackV4, port}));
  // A machine may have no IPv6.
  if (auto socket = try_bind(place, SOCK_STREAM, {kLoopbackV6, port})) {
    sockets.push_back(std::move(*socket));
  }
  return sockets;
}

}  // namespace exec_server::client
