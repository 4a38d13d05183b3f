#pragma once

#include <algorithm>

#include "support/units.h"

namespace exec_server {

// The body of a POST to /rpc or /acp, unless --max-message-size is smaller.
constexpr std::size_t kMaxPostSize = 16 * kMiB;

// The limits that have flags. Zero means none.
struct Limits {
  // What one connection, or one individual, may hold of the whole.
  std::size_t memory_share() const { return max_memory / 2; }
  // A message is held while it arrives, beside the small things that its connection holds already.
  std::size_t largest_message() const {
    return std::min(max_message_size, memory_share() - memory_share() / 8);
  }
  // A whole window fits in one message.
  std::size_t upload_window() const {
    return std::clamp(std::min(memory_share() / 32, max_message_size / 2), kKiB, kMiB);
  }

  std::size_t max_message_size = 64 * kMiB;
  // In base64, the most that fits in the 64 MiB message that Codex accepts.
  std::size_t max_response_size = 47 * kMiB;
  std::size_t max_memory = kGiB;
  std::size_t max_requests = 10'000;
  std::size_t max_connections = 10'000;
  std::size_t concurrent_requests = 0;
  Duration max_request_time{};
  double requests_per_second = 0;
};

}  // namespace exec_server
