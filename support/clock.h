#pragma once

#include <algorithm>
#include <chrono>
#include <string>

namespace exec_server {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;

// A caller's timeout as a span that cannot overflow the clock. Ten years is as good as for ever.
template <typename Count>
Duration bounded(std::chrono::duration<Count, std::milli> timeout) {
  return std::clamp<decltype(timeout)>(timeout, {}, std::chrono::years(10));
}

// RFC 3339 in UTC with milliseconds, such as 2030-01-02T03:04:05.678Z.
std::string format_timestamp(std::chrono::system_clock::time_point time);
// Its inverse. The start of 1970 for any other text.
std::chrono::system_clock::time_point parse_timestamp(const std::string& text);

}  // namespace exec_server
