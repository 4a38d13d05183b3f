#include "http_runner/curl/attempt/pausing.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

using Halves = Pausing::Halves;
constexpr bool kFull = true;
constexpr bool kHungry = false;
constexpr bool kNoBody = true;
constexpr bool kHasBody = false;

TEST(Pausing, FollowsTheReaderAndSaysOnlyWhatChanges) {
  Pausing pausing;
  EXPECT_FALSE(pausing.next_change(kHungry, kHasBody));
  EXPECT_EQ(pausing.next_change(kFull, kHasBody), Halves{.receiving = true});
  EXPECT_FALSE(pausing.next_change(kFull, kHasBody));
  EXPECT_EQ(pausing.next_change(kHungry, kHasBody), Halves{});
}

TEST(Pausing, TakesABoundedAmountForAFullReaderEachTimeThatItFills) {
  Pausing pausing;
  for (int round = 0; round < 2; ++round) {
    std::size_t taken = 0;
    while (pausing.takes_unwanted(16 * kKiB))
      taken += 16 * kKiB;
    EXPECT_EQ(taken, Pausing::kGraceBytes + 16 * kKiB);
    EXPECT_FALSE(pausing.next_change(kFull, kHasBody)) << "refusing a piece has paused it";
    EXPECT_EQ(pausing.next_change(kHungry, kHasBody), Halves{});
  }
}

TEST(Pausing, HoldsSendingFromWhenTheBodyRunsDryUntilThereIsMore) {
  Pausing pausing;
  EXPECT_FALSE(pausing.next_change(kHungry, kNoBody)) << "libcurl may have bytes left to write";
  pausing.on_body_ran_dry();
  EXPECT_EQ(pausing.next_change(kFull, kNoBody), (Halves{.receiving = true, .sending = true}));
  EXPECT_EQ(pausing.next_change(kFull, kHasBody), Halves{.receiving = true});
}

TEST(Pausing, LetsADryUploadGoOnOnceAfterTheHead) {
  Pausing pausing;
  pausing.on_body_ran_dry();
  pausing.on_head();
  EXPECT_EQ(pausing.next_change(kHungry, kNoBody), Halves{});
  pausing.on_body_ran_dry();
  EXPECT_FALSE(pausing.next_change(kHungry, kNoBody));
}

TEST(Pausing, WritesToAPeerThatHasGoneOnlyWhileItReads) {
  Pausing pausing;
  pausing.on_peer_gone();
  EXPECT_EQ(pausing.next_change(kFull, kHasBody), (Halves{.receiving = true, .sending = true}));
  EXPECT_EQ(pausing.next_change(kHungry, kHasBody), Halves{});
}

TEST(Pausing, AsksAgainIfThereWasNothingToHold) {
  Pausing pausing;
  ASSERT_TRUE(pausing.next_change(kFull, kHasBody));
  pausing.on_nothing_to_hold();
  EXPECT_EQ(pausing.next_change(kFull, kHasBody), Halves{.receiving = true});
}

}  // namespace
}  // namespace exec_server
