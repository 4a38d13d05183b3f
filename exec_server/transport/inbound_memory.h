#pragma once

#include "support/quota.h"
#include "support/units.h"

namespace exec_server {

// Counts a message that is still arriving. A small one is never refused: it may be the cancel
// that frees the memory.
inline bool try_hold_inbound(Lease& lease, std::size_t size) {
  constexpr std::size_t kAlwaysHeard = 16 * kKiB;
  if (size > kAlwaysHeard) return lease.try_resize(size);
  lease.resize(size);
  return true;
}

}  // namespace exec_server
