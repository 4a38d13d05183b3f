#include "http_runner/curl/socket_poller.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <span>

#include "http_runner/curl/turns.h"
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

void set_cork(int fd, int is_on) { ::setsockopt(fd, IPPROTO_TCP, TCP_CORK, &is_on, sizeof is_on); }

}  // namespace

SocketPoller::SocketPoller(EventLoop& loop)
    : epoll_(open_epoll()),
      watch_(loop, epoll_.get(), [this] { dispatch(); }),
      wait_again_(loop, [this] { watch_.wait(); }),
      uncork_(loop, [this] { uncork(); }) {
  watch_.wait();
}

SocketPoller::Entry& SocketPoller::entry(int fd) {
  const auto index = static_cast<std::size_t>(fd);
  if (index >= entries_.size()) entries_.resize(index + 1);
  return entries_[index];
}

void SocketPoller::on_opened(int fd, std::size_t asker) {
  // libcurl 7.88 closes a socket that never connected without telling us. If its next attempt
  // gets the same number, it does not ask again to have that watched.
  forget(fd);
  Entry& socket = entry(fd);
  socket.registered = 0;
  ++socket.generation;
  socket.is_tracked = true;
  socket.asker = asker;
  register_wanted(fd);
}

void SocketPoller::on_closing(int fd) {
  forget(fd);
  Entry& closing = entry(fd);
  closing = Entry{.generation = closing.generation + 1};  // the kernel unregisters it
}

void SocketPoller::forget(int fd) {
  if (const std::optional<Ends> ends = std::exchange(entry(fd).ends, std::nullopt)) {
    const auto [first, last] = by_local_port_.equal_range(ends->local_port);
    by_local_port_.erase(
        std::find_if(first, last, [fd](const auto& it) { return it.second == fd; }));
  }
}

bool SocketPoller::watch(int fd, std::uint32_t epoll_events, Watcher& watcher) {
  Entry& socket = entry(fd);
  if (epoll_events == 0 && socket.watcher != &watcher) return true;  // of a predecessor
  socket.watcher = &watcher;
  socket.wanted = epoll_events;
  return (epoll_events == 0 && socket.is_tracked) || register_wanted(fd);
}

SocketPoller::Claim SocketPoller::claim(const Ends& ends, std::size_t asker,
                                        std::span<const int> opened) {
  for (auto [at, last] = by_local_port_.equal_range(ends.local_port); at != last; ++at) {
    Entry& socket = entry(at->second);
    if (socket.ends != ends) continue;
    socket.asker = asker;
    return {at->second, socket.hold.use_count() == 1, socket.hold};
  }
  for (const int fd : opened) {
    if (entry(fd).ends || ends_of(fd) != ends) continue;
    entry(fd).ends = ends;
    entry(fd).hold = std::make_shared<Use>();
    by_local_port_.emplace(ends.local_port, fd);
    return {fd, false, entry(fd).hold};
  }
  return {};
}

SocketPoller::Use* SocketPoller::use_of(int fd) {
  const auto index = static_cast<std::size_t>(fd);
  if (index >= entries_.size() || entries_[index].hold.use_count() < 2) return nullptr;
  return entries_[index].hold.get();
}

void SocketPoller::gather_writes(int fd) {
  constexpr int kMaxGathered = 16;  // so that the origin can work while we prepare the rest
  if (++gathered_ > kMaxGathered) uncork();
  if (entry(fd).is_corked) return;
  corked_.push_back(fd);
  entry(fd).is_corked = true;
  set_cork(fd, 1);
  uncork_.schedule();
}

void SocketPoller::uncork() {
  for (const int fd : corked_) {
    if (std::exchange(entry(fd).is_corked, false)) set_cork(fd, 0);  // unless it has been closed
  }
  corked_.clear();
  gathered_ = 0;
}

bool has_hung_up(int fd) {
  pollfd socket{fd, POLLRDHUP, 0};
  return ::poll(&socket, 1, 0) > 0;
}

bool has_input(int fd) {
  char byte = 0;
  return ::recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

bool SocketPoller::register_wanted(int fd) {
  Entry& socket = entry(fd);
  if (socket.wanted == socket.registered) return true;
  epoll_event event{socket.wanted,
                    {.u64 = std::uint64_t{socket.generation} << 32U | static_cast<unsigned>(fd)}};
  const int change = socket.registered == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  const int operation = socket.wanted == 0 ? EPOLL_CTL_DEL : change;
  if (::epoll_ctl(epoll_.get(), operation, fd, &event) != 0 && socket.wanted != 0) return false;
  socket.registered = socket.wanted;
  return true;
}

void SocketPoller::collect_ready() {
  // In a backlog, the one socket of a quiet client may be the last of all.
  constexpr std::size_t kUsualBatch = 128;
  events_.resize(has_backlog_ ? std::max(entries_.size(), kUsualBatch) : kUsualBatch);
  const int count = ::epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), 0);
  ready_.clear();
  for (const epoll_event& event :
       std::span(events_).first(static_cast<std::size_t>(std::max(count, 0)))) {
    const auto fd = static_cast<int>(event.data.u64 & UINT32_MAX);
    ready_.push_back(
        {fd, static_cast<std::uint32_t>(event.data.u64 >> 32U), event.events, entry(fd).asker});
  }
  if (!std::exchange(has_backlog_, ready_.size() == events_.size())) return;
  std::sort(ready_.begin(), ready_.end(), [this](const Ready& a, const Ready& b) {
    return entry(a.fd).last_served < entry(b.fd).last_served;
  });
  rank_by_asker(ready_);
  std::stable_sort(ready_.begin(), ready_.end(),
                   [](const Ready& a, const Ready& b) { return a.rank < b.rank; });
}

// libcurl 7.88 reads one TLS record for each event, and a turn of the loop for each costs as much
// as decrypting it.
void SocketPoller::serve(const Ready& ready) {
  constexpr int kMaxReads = 12;  // as many bytes as one read takes without TLS
  for (int count = 0; count < kMaxReads; ++count) {
    entry(ready.fd).watcher->on_socket_ready(ready.fd, ready.events);
    Use* use = use_of(ready.fd);
    if (use == nullptr || !std::exchange(use->may_have_more, false) ||
        !is_watched(ready.fd, ready.generation))
      return;
  }
}

void SocketPoller::dispatch() {
  collect_ready();
  const TimePoint deadline = served_at_.emplace(Clock::now()) + kCurlTurnTime;
  for (const Ready& ready : ready_) {
    Entry& socket = entry(ready.fd);
    if (socket.generation != ready.generation) continue;
    if (socket.wanted == 0) {
      register_wanted(ready.fd);
      continue;
    }
    socket.last_served = ++served_;
    serve(ready);
    if (served_at_.emplace(Clock::now()) < deadline) continue;
    has_backlog_ = true;
    break;
  }
  served_at_.reset();
  // One batch a turn, so that what it produced is sent before more is read.
  wait_again_.schedule();
}

}  // namespace exec_server
