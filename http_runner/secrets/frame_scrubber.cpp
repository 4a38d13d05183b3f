#include "http_runner/secrets/frame_scrubber.h"

#include <utility>

namespace exec_server {

Result<std::string> FrameScrubber::feed(std::string_view bytes) {
  std::string out;
  while (!bytes.empty()) {
    if (!frame_) {
      if (!FrameHead::gather(bytes, head_)) break;
      const auto frame = FrameHead::read(head_, is_in_fragments_);
      if (!frame) return frame.error();
      if (frame->is_masked) return Error{"a frame of the origin's is masked"};
      frame_ = *frame;
      if (!frame->is_control() && frame->code != 0) {
        next_code_ = frame->code;
        is_in_fragments_ = !frame->is_final;
        if (frame->is_final) out += head_;
      }
      head_.clear();
    }
    FrameHead& frame = *frame_;
    const std::string_view part = bytes.substr(0, frame.size);
    bytes.remove_prefix(part.size());
    frame.size -= part.size();
    pass_payload(frame, part, out);
    if (frame.size == 0) frame_.reset();
  }
  return out;
}

void FrameScrubber::pass_payload(const FrameHead& frame, std::string_view part, std::string& out) {
  if (frame.is_control()) {
    control_ += part;
    if (frame.size > 0) return;
    scrubber_.scrub(control_);
    out += FrameHead{frame.code, true, control_.size()}.write();
    out += std::exchange(control_, {});
    return;
  }
  const bool is_last = frame.is_final && frame.size == 0;
  std::string clean(scrubber_.feed(part));
  if (is_last) clean += scrubber_.finish();
  // Bytes that are held back cannot stay in a fragment whose size has gone out.
  if (is_in_fragments_ && (is_last || !clean.empty()))
    out += FrameHead{std::exchange(next_code_, 0), is_last, clean.size()}.write();
  out += clean;
  if (is_last) is_in_fragments_ = false;
}

}  // namespace exec_server
