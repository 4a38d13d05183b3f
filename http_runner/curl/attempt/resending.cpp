#include "http_runner/curl/attempt/resending.h"

namespace exec_server {

Resending::Verdict Resending::after(Setback setback, bool has_whole_body) {
  is_out_ = false;
  was_lost_ = was_lost_ || setback == Setback::lost || setback == Setback::garbled;
  needs_http1_ = needs_http1_ || setback == Setback::needs_http1 || setback == Setback::garbled;
  ++setbacks_;
  if (was_lost_ && !is_idempotent_) return Verdict::unsafe;
  if (!has_whole_body) return Verdict::body_is_gone;
  return setbacks_ < kMaxAttempts ? Verdict::again : Verdict::too_many;
}

}  // namespace exec_server
