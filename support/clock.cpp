#include "support/clock.h"

#include <fmt/chrono.h>

#include "support/text.h"

namespace exec_server {

std::string format_timestamp(std::chrono::system_clock::time_point time) {
  const auto milliseconds = time.time_since_epoch() / std::chrono::milliseconds(1);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(milliseconds / 1000), milliseconds % 1000);
}

std::chrono::system_clock::time_point parse_timestamp(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S.", &parts);
  if (rest == nullptr || parts.tm_year < 70 || parts.tm_year > 300) return {};
  return std::chrono::system_clock::from_time_t(::timegm(&parts)) +
         std::chrono::milliseconds(parse_unsigned(std::string_view(rest).substr(0, 3)).value_or(0));
}

}  // namespace exec_server
