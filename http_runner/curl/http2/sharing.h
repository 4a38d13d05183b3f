#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "support/clock.h"

namespace exec_server {

// Decides how many calls one connection takes. It is told what happened, and does no I/O.
class Sharing {
 public:
  static constexpr std::size_t kMaxStreams = 100;
  // Calls wait this long at most for another's handshake.
  static constexpr auto kMaxWait = std::chrono::seconds(1);
  // After a request has met silence for this long, the connection may be dead.
  static constexpr auto kMaxSilence = std::chrono::seconds(1);

  void on_connected(bool is_http2);
  void on_request(TimePoint now);
  void on_frame(std::size_t max_streams);
  void on_call_given_up(bool has_timed_out);
  void retire() { phase_ = Phase::retired; }

  // How many calls may be on their way over it.
  std::size_t capacity() const;
  // Whether one more may be added to `calls`. While is_opening(), that one has to wait.
  bool has_room(std::size_t calls, TimePoint now) const;

  bool is_opening() const { return phase_ == Phase::dialling || phase_ == Phase::greeting; }
  bool may_dial() const { return phase_ == Phase::dialling; }
  bool is_http2() const { return phase_ == Phase::greeting || phase_ == Phase::http2; }
  bool has_carried_several() const { return requests_ > 1; }
  bool is_retired() const { return phase_ == Phase::retired; }

 private:
  // While greeting, the origin has yet to say how many streams it allows.
  enum class Phase : std::uint8_t { dialling, greeting, http2, http1, retired };

  Phase phase_ = Phase::dialling;
  std::size_t max_streams_ = 1;
  std::uint64_t requests_ = 0;
  std::optional<TimePoint> silent_since_;
};

}  // namespace exec_server
