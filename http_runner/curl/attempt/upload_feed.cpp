#include "http_runner/curl/attempt/upload_feed.h"

namespace exec_server {

std::size_t UploadFeed::read(std::span<char> room, bool should_keep) {
  if (position_ < kept_.size()) {
    const std::size_t count = kept_.view().copy(room.data(), room.size(), position_);
    position_ += count;
    return count;
  }
  const std::size_t count = source_.available().copy(room.data(), room.size());
  if (count == 0) return 0;
  const std::size_t size = kept_.size() + count;
  if (should_keep && can_rewind() && size <= kMaxKept && memory_.try_resize(size)) {
    kept_.append({room.data(), count});
    position_ = size;
  } else {
    drop_kept();
  }
  source_.consume(count);
  return count;
}

bool UploadFeed::is_dry() const {
  return position_ == kept_.size() && source_.available().empty() && !source_.has_ended();
}

void UploadFeed::on_answer() {
  if (position_ == kept_.size()) drop_kept();
}

void UploadFeed::drop_kept() {
  kept_ = Buffer();
  position_ = 0;
  memory_.resize(0);
}

}  // namespace exec_server
