#pragma once

#include "http_runner/secrets/scrubber.h"
#include "protocol/websocket_frames.h"

namespace exec_server {

// Scrubs each message of an origin's WebSocket frames, and holds none of it back past its end.
// A message that came in fragments may go on in others.
class FrameScrubber {
 public:
  explicit FrameScrubber(Scrubber scrubber) : scrubber_(std::move(scrubber)) {}

  // Returns what can go on. It fails on bytes that are not plain frames.
  Result<std::string> feed(std::string_view bytes);

 private:
  void pass_payload(const FrameHead& frame, std::string_view part, std::string& out);

  Scrubber scrubber_;
  std::string head_;
  std::optional<FrameHead> frame_;  // its size is what is left of it
  std::string control_;
  unsigned next_code_ = 0;  // for the next fragment that goes on
  bool is_in_fragments_ = false;
};

}  // namespace exec_server
