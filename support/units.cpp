#include "support/units.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <initializer_list>

#include "support/text.h"

namespace exec_server {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

std::optional<std::uint64_t> parse_quantity(std::string_view text,
                                            std::initializer_list<Unit> units) {
  // Leaves room to add any result to a time or a size without overflow.
  constexpr double kLargest = 1e18;
  text = trim(text);
  if (text.empty() || !(is_digit(text[0]) || text[0] == '.')) return std::nullopt;
  double number = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  for (const Unit& unit : units) {
    const double value = std::round(number * static_cast<double>(unit.factor));
    if (equals_ignoring_case(trim({end, last}), unit.name) && value <= kLargest) {
      return static_cast<std::uint64_t>(value);
    }
  }
  return std::nullopt;
}

}  // namespace

Result<std::size_t> parse_size(std::string_view text) {
  const auto bytes = parse_quantity(text, {{"", 1},
                                           {"B", 1},
                                           {"K", kKiB},
                                           {"KiB", kKiB},
                                           {"KB", 1'000},
                                           {"M", kMiB},
                                           {"MiB", kMiB},
                                           {"MB", 1'000'000},
                                           {"G", kGiB},
                                           {"GiB", kGiB},
                                           {"GB", 1'000'000'000}});
  if (!bytes) return Error{fmt::format("`{}` is not a size such as 64MiB", printable(text))};
  return static_cast<std::size_t>(*bytes);
}

Result<Duration> parse_duration(std::string_view text) {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  const auto nanoseconds = parse_quantity(text, {{"", kSecond},
                                                 {"ms", kSecond / 1000},
                                                 {"s", kSecond},
                                                 {"m", 60 * kSecond},
                                                 {"min", 60 * kSecond},
                                                 {"h", 3600 * kSecond}});
  if (!nanoseconds) {
    return Error{fmt::format("`{}` is not a duration such as 2s or 500ms", printable(text))};
  }
  return Duration(std::chrono::nanoseconds(*nanoseconds));
}

std::string format_size(std::size_t bytes) {
  for (const Unit& unit : {Unit{"GiB", kGiB}, Unit{"MiB", kMiB}, Unit{"KiB", kKiB}}) {
    if (bytes > 0 && bytes % unit.factor == 0) {
      return fmt::format("{}{}", bytes / unit.factor, unit.name);
    }
  }
  return fmt::format("{}B", bytes);
}

std::string format_duration(Duration duration) {
  const auto ms = std::chrono::duration_cast<std::chrono::milliseconds>(duration).count();
  return ms > 0 && ms % 1000 == 0 ? fmt::format("{}s", ms / 1000) : fmt::format("{}ms", ms);
}

}  // namespace exec_server
