#include "http_runner/curl/dial_pacing.h"

#include <algorithm>

namespace exec_server {

void DialPacing::on_tls_dial(TimePoint now) {
  ++handshakes_;
  last_growth_ = now;
  if (paces_until_) return;
  first_dial_ = now;
  paces_until_ = now + kPatience;
}

void DialPacing::on_handshake_done(TimePoint now) {
  if (handshakes_ > 0) --handshakes_;
  if (!is_pacing(now)) return;
  last_progress_ = now;
  // An origin may work through its handshakes before it reads any request.
  paces_until_ = std::max(*paces_until_, std::min(now + kPatience, first_dial_ + kLongestPatience));
}

void DialPacing::on_connection_free(TimePoint now) {
  if (!paces_until_) return;
  paces_until_ = now + kPatience;
  last_progress_ = now;
  ++free_connections_;
}

DialPacing::Plan DialPacing::next(TimePoint now, std::size_t waiting) {
  if (!is_pacing(now)) return {kBatchSize, std::nullopt};
  if (const std::size_t count = std::min(free_connections_, kBatchSize); count > 0) {
    free_connections_ -= count;
    const bool grows = now - last_growth_ >= kGrowthInterval;
    if (grows) last_growth_ = now;
    return {count + (grows ? 1 : 0), std::nullopt};
  }
  constexpr Plan kOneDial{1, Duration::zero()};
  if (!last_progress_) return kOneDial;  // the origin may be far away
  if (handshakes_ >= kBatchSize) return {0, kHandshakeCost};
  // While calls end faster than connections can be made, dialling gains nothing. But a long queue
  // will use a new connection many times, so it waits less.
  constexpr std::size_t kShortQueue = 200;
  const Duration wait = kHandshakeCost * kShortQueue / std::max(waiting, kShortQueue);
  const Duration left = *last_progress_ + wait - now;
  return left > Duration::zero() ? Plan{0, left} : kOneDial;
}

}  // namespace exec_server
