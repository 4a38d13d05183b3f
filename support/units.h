#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "support/clock.h"
#include "support/result.h"

namespace exec_server {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
constexpr std::size_t kGiB = 1024 * kMiB;

// "4096", "64MiB", "1.5 GB". K, M and G alone are binary.
Result<std::size_t> parse_size(std::string_view text);

// "250ms", "2s", "1.5m", "1h". A bare number is seconds.
Result<Duration> parse_duration(std::string_view text);

// In the largest unit that is exact, so that the text can be given back as a flag.
std::string format_size(std::size_t bytes);
std::string format_duration(Duration duration);

}  // namespace exec_server
