#include "net/memory_trimmer.h"

#include <malloc.h>

#include "support/units.h"

namespace exec_server {
namespace {

constexpr auto kTrimInterval = std::chrono::milliseconds(1500);
// Enough to outlast the connection pools that a burst leaves behind.
constexpr int kTrimRounds = 3;

}  // namespace

MemoryTrimmer::MemoryTrimmer(EventLoop& loop, std::function<void()> on_trim)
    : on_trim_(std::move(on_trim)), timer_(loop, [this] { trim(); }) {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, 256 * kMiB);
  ::mallopt(M_ARENA_MAX, 2);  // the other threads allocate next to nothing
#endif
}

void MemoryTrimmer::notice_activity() {
  rounds_left_ = kTrimRounds;
  if (!timer_.is_running()) timer_.start(kTrimInterval);
}

void MemoryTrimmer::trim() {
  on_trim_();
  return_free_memory();
  if (--rounds_left_ > 0) timer_.start(kTrimInterval);
}

void return_free_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace exec_server
