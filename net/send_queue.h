#pragma once

#include <deque>
#include <memory>
#include <string_view>

#include "support/buffer.h"
#include "support/units.h"

namespace exec_server {

// Bytes that wait to be sent. Small pieces are copied together, and large ones stay with their
// owners. A segment does not move once it has been shown, so a pending write can point into it.
class SendQueue {
 public:
  struct Segment {
    std::string_view bytes;
    std::shared_ptr<const Buffer> owner;
  };

  void copy(std::string_view bytes) {
    if (gathered_.size() >= kMaxGatheredSize) seal();
    gathered_.append(bytes);
    size_ += bytes.size();
  }

  void share(std::string_view bytes, std::shared_ptr<const Buffer> owner) {
    seal();
    segments_.push_back({bytes, std::move(owner)});
    size_ += bytes.size();
  }

  const std::deque<Segment>& segments() {
    seal();
    return segments_;
  }

  // At most what segments() has shown.
  void drop_front(std::size_t count) {
    size_ -= count;
    while (count > 0) {
      std::string_view& front = segments_.front().bytes;
      const std::size_t taken = std::min(count, front.size());
      front.remove_prefix(taken);
      count -= taken;
      if (front.empty()) segments_.pop_front();
    }
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  static constexpr std::size_t kMaxGatheredSize = 256 * kKiB;

  void seal() {
    if (gathered_.empty()) return;
    auto owner = std::make_shared<const Buffer>(std::move(gathered_));
    segments_.push_back({owner->view(), owner});
  }

  std::deque<Segment> segments_;
  Buffer gathered_;  // the copies since the last segment
  std::size_t size_ = 0;
};

}  // namespace exec_server
