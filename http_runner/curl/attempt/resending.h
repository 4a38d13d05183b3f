#pragma once

#include <cstdint>

namespace exec_server {

// Why an attempt came to no answer.
enum class Setback : std::uint8_t {
  spoilt,       // its connection was unfit, and nothing left
  refused,      // the origin says that it did not read the request
  needs_http1,  // the same, and it asks for HTTP/1.1
  lost,     // a connection that had carried other requests died, and the origin may have read it
  garbled,  // the same, because the origin broke a rule of HTTP/2
};

// Decides whether a request may be sent again, and how. It is told what happened, and does no I/O.
class Resending {
 public:
  enum class Verdict : std::uint8_t { again, unsafe, body_is_gone, too_many };

  static constexpr int kMaxAttempts = 10;

  explicit Resending(bool is_idempotent) : is_idempotent_(is_idempotent) {}

  void on_sent() { is_out_ = true; }
  Verdict after(Setback setback, bool has_whole_body);

  // The request has left, and no setback has come of that.
  bool is_out() const { return is_out_; }
  bool may_have_arrived() const { return is_out_ || was_lost_; }
  bool is_first_attempt() const { return setbacks_ == 0; }

  // Each setback makes the next attempt depend less on others, until nothing can turn it away.
  // A request that lost its connection may be what broke it.
  bool may_share_connection() const { return setbacks_ < 2 && !was_lost_; }
  bool may_reuse_connection() const { return setbacks_ < 4; }
  bool may_use_http2() const { return setbacks_ < 6 && !needs_http1_; }

 private:
  bool is_idempotent_;
  bool is_out_ = false;
  bool was_lost_ = false;
  bool needs_http1_ = false;
  int setbacks_ = 0;
};

}  // namespace exec_server
