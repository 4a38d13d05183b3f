#include "http_runner/curl/dial_pacing.h"

#include <algorithm>

namespace exec_server {

void DialPacing::on_tls_dial(TimePoint now) {
  if (!paces_until_) paces_until_ = now + kPatience;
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
    return {count, std::nullopt};
  }
  // While calls end faster than connections can be made, dialling gains nothing. But a long queue
  // will use a new connection many times, so it waits less.
  constexpr std::size_t kShortQueue = 200;
  const Duration wait = kHandshakeCost * kShortQueue / std::max(waiting, kShortQueue);
  const Duration left = last_progress_ + wait - now;
  return left > Duration::zero() ? Plan{0, left} : Plan{1, Duration::zero()};
}

}  // namespace exec_server
