#pragma once

#include "http_runner/recording/record/recorder.h"
#include "support/quota.h"
#include "support/units.h"

namespace exec_server::recording {

// The copy of a body that is still arriving. Its call pays for the little of it that is in memory,
// and the rest is in the spool.
class CapturedBody {
 public:
  CapturedBody(Recorder& recorder, Quota& memory) : recorder_(recorder), memory_(memory) {}

  std::size_t size() const { return size_; }

  void append(std::string_view bytes) {
    constexpr std::size_t kLeastSpooled = 4 * kKiB;
    constexpr std::size_t kMostHeld = 256 * kKiB;
    size_ += bytes.size();
    tail_.append(bytes);
    if (tail_.size() < kLeastSpooled) return memory_.resize(tail_.capacity());
    if (tail_.size() < kMostHeld && memory_.try_resize(tail_.capacity())) return;
    if (!start_) start_ = std::make_shared<SpooledBody>();
    recorder_.spool(start_, take_tail());
  }

  void discard() {
    take_tail();
    if (start_) recorder_.spool(take_start(), {});
  }

  std::shared_ptr<SpooledBody> take_start() { return std::exchange(start_, nullptr); }
  Buffer take_tail() {
    memory_.resize(0);
    return std::exchange(tail_, {});
  }

 private:
  Recorder& recorder_;
  std::shared_ptr<SpooledBody> start_;
  Buffer tail_;
  std::size_t size_ = 0;
  Lease memory_;
};

}  // namespace exec_server::recording
