#include "support/units.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

using namespace std::chrono_literals;

TEST(Units, ReadsSizes) {
  EXPECT_EQ(*parse_size("4096"), 4096U);
  EXPECT_EQ(*parse_size("64MiB"), 64 * kMiB);
  EXPECT_EQ(*parse_size(" 2k "), 2048U);
  EXPECT_EQ(*parse_size("1.5 GB"), 1'500'000'000U);
}

TEST(Units, ReadsDurations) {
  EXPECT_EQ(*parse_duration("250ms"), 250ms);
  EXPECT_EQ(*parse_duration("2"), 2s);
  EXPECT_EQ(*parse_duration(".5s"), 500ms);
  EXPECT_EQ(*parse_duration("1.5m"), 90s);
  EXPECT_EQ(*parse_duration("1h"), 1h);
}

TEST(Units, RefusesAnythingElseAndShowsAnExample) {
  for (const char* text : {"", ".", "-1", "+1", "1e3", "0x10", "inf", "nan", "1 1", "M", "1x",
                           "99999999999999999999"}) {
    EXPECT_FALSE(parse_size(text)) << text;
    EXPECT_FALSE(parse_duration(text)) << text;
  }
  EXPECT_EQ(parse_size("2s").error().message, "`2s` is not a size such as 64MiB");
  EXPECT_EQ(parse_duration("1\nB").error().message,
            "`1\\x0aB` is not a duration such as 2s or 500ms");
}

TEST(Units, WhatIsPrintedCanBeGivenBack) {
  EXPECT_EQ(format_size(47 * kMiB), "47MiB");
  EXPECT_EQ(format_duration(1500ms), "1500ms");
  for (const std::size_t size : {0 * kKiB, kKiB - 1, kKiB, kMiB + 1, 1536 * kMiB, 4096 * kGiB}) {
    EXPECT_EQ(*parse_size(format_size(size)), size);
  }
  for (const auto duration : {0ms, 1ms, 1000ms, 1001ms, 86'400'000ms}) {
    EXPECT_EQ(*parse_duration(format_duration(duration)), duration);
  }
}

}  // namespace
}  // namespace exec_server
