#include "exec_server/process_resources.h"

#include <algorithm>

#include "support/process.h"

namespace exec_server {

std::size_t claim_descriptors() {
  constexpr std::size_t kOwnDescriptors = 32;
  const std::size_t limit = raise_descriptor_limit();
  const std::size_t rest = limit - std::min(kOwnDescriptors, limit / 2);
  return rest - rest / 25;  // libcurl takes two for each of its pools
}

}  // namespace exec_server
