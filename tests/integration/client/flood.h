#pragma once

#include "tests/common/harness.h"

namespace exec_server::test {

// Far more than a window and every socket buffer on the way can hold.
constexpr std::size_t kFloodSize = 24 * MiB;

// Starts a body of kFloodSize bytes, and returns how many were taken before the reader stalled.
inline std::size_t flood_until_stalled(Exchange& exchange) {
  exchange.write(format_head("HTTP/1.1 200 OK", {{"content-length", std::to_string(kFloodSize)}}));
  return exchange.stream().write_until_stalled(std::string(kFloodSize, 'x'), 3 * glance);
}

}  // namespace exec_server::test
