#include "http_runner/curl/socket_poller.h"

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <span>

#include "support/text.h"

namespace exec_server {
namespace {

UniqueFd open_epoll() {
  UniqueFd epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) throw ConfigError("cannot create an epoll set: " + describe_errno(errno));
  return epoll;
}

std::optional<SocketPoller::Ends> ends_of(int fd) {
  // Large enough for both families, which keep the port in the same place.
  sockaddr_in6 local{};
  sockaddr_in6 peer{};
  socklen_t local_size = sizeof local;
  socklen_t peer_size = sizeof peer;
  auto* peer_address = reinterpret_cast<sockaddr*>(&peer);
  if (::getsockname(fd, reinterpret_cast<sockaddr*>(&local), &local_size) != 0 ||
      ::getpeername(fd, peer_address, &peer_size) != 0) {
    return std::nullopt;
  }
  const auto address = IpAddress::from_sockaddr(*peer_address);
  if (!address) return std::nullopt;
  return SocketPoller::Ends{*address, ntohs(peer.sin6_port), ntohs(local.sin6_port)};
}

}  // namespace

SocketPoller::SocketPoller(EventLoop& loop)
    : epoll_(open_epoll()),
      watch_(loop, epoll_.get(), [this] { dispatch(); }),
      wait_again_(loop, [this] { watch_.wait(); }) {
  watch_.wait();
}

SocketPoller::Entry& SocketPoller::entry(int fd) {
  const auto index = static_cast<std::size_t>(fd);
  if (index >= entries_.size()) entries_.resize(index + 1);
  return entries_[index];
}

void SocketPoller::on_opened(int fd) {
  // libcurl 7.88 closes a socket that never connected without telling us. If its next attempt
  // gets the same number, it does not ask again to have that watched.
  Entry& socket = entry(fd);
  hung_up_.erase(fd);
  socket.registered = 0;
  ++socket.generation;
  socket.is_tracked = true;
  register_wanted(fd);
}

void SocketPoller::on_closing(int fd) {
  hung_up_.erase(fd);
  Entry& closing = entry(fd);
  closing = Entry{.generation = closing.generation + 1};  // the kernel unregisters it
}

bool SocketPoller::watch(int fd, std::uint32_t epoll_events, Watcher& watcher) {
  Entry& socket = entry(fd);
  if (epoll_events == 0 && socket.watcher != &watcher) return true;  // of a predecessor
  socket.watcher = &watcher;
  socket.wanted = epoll_events;
  return (epoll_events == 0 && socket.is_tracked) || register_wanted(fd);
}

bool SocketPoller::shut_if_hung_up(const Ends& ends) {
  for (const auto& [fd, known] : hung_up_) {
    if (known == ends) return ::shutdown(fd, SHUT_RDWR) == 0;
  }
  return false;
}

bool SocketPoller::register_wanted(int fd) {
  Entry& socket = entry(fd);
  if (socket.wanted == socket.registered) return true;
  epoll_event event{socket.wanted | ((socket.wanted & EPOLLIN) != 0 ? EPOLLRDHUP : 0U),
                    {.u64 = std::uint64_t{socket.generation} << 32U | static_cast<unsigned>(fd)}};
  const int change = socket.registered == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  const int operation = socket.wanted == 0 ? EPOLL_CTL_DEL : change;
  if (::epoll_ctl(epoll_.get(), operation, fd, &event) != 0 && socket.wanted != 0) return false;
  socket.registered = socket.wanted;
  return true;
}

void SocketPoller::dispatch() {
  std::array<epoll_event, 128> events;  // the kernel fills it
  const int count = ::epoll_wait(epoll_.get(), events.data(), static_cast<int>(events.size()), 0);
  for (const epoll_event& event :
       std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
    const auto fd = static_cast<int>(event.data.u64 & UINT32_MAX);
    const Entry& socket = entry(fd);
    if (socket.generation != event.data.u64 >> 32U) continue;
    if (socket.wanted == 0) {
      if (const auto ends = (event.events & EPOLLRDHUP) != 0 ? ends_of(fd) : std::nullopt) {
        hung_up_.insert_or_assign(fd, *ends);
      }
      register_wanted(fd);
    } else {
      socket.watcher->on_socket_ready(fd, event.events);
    }
  }
  // One batch a turn, so that what it produced is sent before more is read.
  wait_again_.schedule();
}

}  // namespace exec_server
