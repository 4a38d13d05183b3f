#include "http_runner/curl/http2/sharing.h"

#include <algorithm>

namespace exec_server {

void Sharing::on_connected(bool is_http2) {
  if (phase_ == Phase::dialling) phase_ = is_http2 ? Phase::greeting : Phase::http1;
}

void Sharing::on_request(TimePoint now) {
  ++requests_;
  if (is_http2() && !silent_since_) silent_since_ = now;
}

void Sharing::on_frame(std::size_t max_streams) {
  if (phase_ == Phase::greeting) phase_ = Phase::http2;
  max_streams_ = std::min(max_streams, kMaxStreams);
  silent_since_.reset();
}

// Over HTTP/1.1 the connection would go with the call. Here it stays if it has shown signs of life.
void Sharing::on_call_given_up(bool has_timed_out) {
  if (has_timed_out || silent_since_) retire();
}

std::size_t Sharing::capacity() const { return is_retired() ? 0 : max_streams_; }

bool Sharing::has_room(std::size_t calls, TimePoint now) const {
  if (silent_since_ && now - *silent_since_ >= kMaxSilence) return false;
  return calls < (is_opening() ? kMaxStreams : capacity());
}

}  // namespace exec_server
