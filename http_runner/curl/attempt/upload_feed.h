#pragma once

#include <span>

#include "protocol/body.h"
#include "support/buffer.h"
#include "support/quota.h"
#include "support/units.h"

namespace exec_server {

// Gives a streamed body to one attempt after another. An HTTP/2 origin refuses a request only after
// the first of its body has left, so that part can be kept.
class UploadFeed {
 public:
  static constexpr std::size_t kMaxKept = kMiB;

  UploadFeed(BodySource& source, Quota& memory) : source_(source), memory_(memory) {}

  // With `should_keep`, what is read stays for another attempt, if there is room.
  std::size_t read(std::span<char> room, bool should_keep);
  bool is_dry() const;  // there is nothing to read yet

  bool can_rewind() const { return kept_.size() == source_.consumed(); }
  void rewind() { position_ = 0; }
  // No other attempt will follow.
  void on_answer();

 private:
  void drop_kept();

  BodySource& source_;
  Lease memory_;
  Buffer kept_;
  std::size_t position_ = 0;  // in `kept_`
};

}  // namespace exec_server
