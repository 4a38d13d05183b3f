#include "exec_server/process_resources.h"

#include <malloc.h>

#include <algorithm>

#include "support/process.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr auto kTrimInterval = std::chrono::milliseconds(1500);
// Enough to outlast the connection pools that a burst leaves behind.
constexpr int kTrimRounds = 3;

}  // namespace

std::size_t claim_descriptors() {
  constexpr std::size_t kOwnDescriptors = 32;
  const std::size_t limit = raise_descriptor_limit();
  const std::size_t rest = limit - std::min(kOwnDescriptors, limit / 2);
  return rest - rest / 25;  // libcurl takes two for each of its pools
}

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
