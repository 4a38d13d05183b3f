#include "http_runner/curl/dial_watch.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

namespace exec_server {
namespace {

constexpr auto kLookInterval = std::chrono::milliseconds(50);
constexpr auto kFirstFamilyPatience = std::chrono::milliseconds(300);

bool is_connecting(int fd) {
  tcp_info info{};
  socklen_t size = sizeof info;
  return ::getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
         info.tcpi_state == TCP_SYN_SENT;
}

}  // namespace

bool DialWatch::is_needed() {
  static const bool is_old = curl_version_info(CURLVERSION_NOW)->version_num < 0x081000;
  return is_old;
}

DialWatch::DialWatch(EventLoop& loop, SocketPoller& poller, CURL* easy,
                     std::function<void()> dial_both_families)
    : poller_(poller),
      easy_(easy),
      dial_both_families_(std::move(dial_both_families)),
      timer_(loop, [this] { look(); }) {}

void DialWatch::on_dial(int socket) {
  socket_ = socket;
  if (socket >= 0) generation_ = poller_.generation_of(socket);
  timer_.start(kLookInterval);
}

void DialWatch::look() {
  timer_.start(kLookInterval);
  if (socket_ < 0 || !poller_.is_watched(socket_, generation_)) {
    // After one address has failed, libcurl 7.88 dials the next only when something runs the
    // transfer. Ending a pause does.
    curl_easy_pause(easy_, CURLPAUSE_RECV);
    curl_easy_pause(easy_, CURLPAUSE_CONT);
  } else if (dial_both_families_ && Clock::now() - started_ >= kFirstFamilyPatience &&
             is_connecting(socket_)) {
    std::exchange(dial_both_families_, nullptr)();
  }
}

bool has_both_families(const std::vector<IpAddress>& addresses) {
  return std::ranges::any_of(addresses, [&](const IpAddress& address) {
    return address.is_v6 != addresses.front().is_v6;
  });
}

}  // namespace exec_server
