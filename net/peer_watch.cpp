#include "net/peer_watch.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <utility>

namespace exec_server {

PeerWatch::PeerWatch(EventLoop& loop, int socket, std::function<void(Loss)> on_lost,
                     Duration patience)
    : socket_(socket),
      on_lost_(std::move(on_lost)),
      patience_(patience),
      timer_(loop, [this] { check(); }) {
  timer_.start(patience / 2);
}

void PeerWatch::check() {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (::getsockopt(socket_, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return;
  // With no read or write pending, nothing else would tell.
  if (info.tcpi_state == TCP_CLOSE) return std::exchange(on_lost_, nullptr)(Loss::reset);

  const std::uint32_t silent_ms = std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv);
  // Silence alone proves nothing, since a closed window is probed as seldom as every two minutes.
  // Nor does one probe, which may be lost.
  const bool is_unanswered =
      info.tcpi_probes >= 2 || (info.tcpi_retransmits > 0 && info.tcpi_last_data_sent < silent_ms);
  // An answer may be on its way, so the verdict takes two looks.
  const Duration interval = patience_ / 24;
  const Duration until_suspect = patience_ - interval - std::chrono::milliseconds(silent_ms);
  const bool is_suspect = is_unanswered && until_suspect <= Duration::zero();
  if (is_suspect && was_suspect_) return std::exchange(on_lost_, nullptr)(Loss::silent);
  was_suspect_ = is_suspect;
  timer_.start(until_suspect > Duration::zero() ? until_suspect : interval);
}

}  // namespace exec_server
