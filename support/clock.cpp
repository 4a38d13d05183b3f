#include "support/clock.h"

#include <fmt/chrono.h>

namespace exec_server {

std::string format_timestamp(std::chrono::system_clock::time_point time) {
  const auto milliseconds = time.time_since_epoch() / std::chrono::milliseconds(1);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(milliseconds / 1000), milliseconds % 1000);
}

}  // namespace exec_server
