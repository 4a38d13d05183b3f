#pragma once

#include <cstddef>
#include <optional>

#include "support/clock.h"

namespace exec_server {

// Keeps a burst from making a TLS connection for each of its calls, where a few would serve them
// sooner. It stands aside when no connection comes free, as with long streams or a distant origin.
// It is told what happens while calls wait, and does no I/O.
class DialPacing {
 public:
  static constexpr std::size_t kBatchSize = 8;
  static constexpr Duration kHandshakeCost = std::chrono::milliseconds(1);
  static constexpr Duration kPatience = std::chrono::milliseconds(25);  // for a free connection
  static constexpr Duration kLongestPatience = 4 * kPatience;  // while handshakes keep ending

  // Under a load that lasts, the pool must grow to fit it.
  static constexpr Duration kGrowthInterval = std::chrono::milliseconds(4);

  struct Plan {
    bool operator==(const Plan&) const = default;

    std::size_t starts = 0;
    std::optional<Duration> pause;  // afterwards, in which sockets are served
  };

  void on_tls_dial(TimePoint now);
  void on_handshake_done(TimePoint now);
  void on_connection_free(TimePoint now);

  bool is_pacing(TimePoint now) const { return paces_until_ && now <= *paces_until_; }
  Plan next(TimePoint now, std::size_t waiting);

 private:
  std::optional<TimePoint> paces_until_;  // from the first dial on
  TimePoint first_dial_;
  TimePoint last_growth_;
  std::optional<TimePoint> last_progress_;
  std::size_t handshakes_ = 0;  // under way
  std::size_t free_connections_ = 0;
};

}  // namespace exec_server
