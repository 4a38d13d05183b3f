#include "http_runner/curl/dial_pacing.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

using namespace std::chrono_literals;
using Plan = DialPacing::Plan;

constexpr TimePoint kFirstDial = TimePoint() + 1h;
constexpr Plan kUnpaced{DialPacing::kBatchSize, std::nullopt};
constexpr Plan kOneDial{1, Duration::zero()};

DialPacing dialling() {
  DialPacing pacing;
  pacing.on_tls_dial(kFirstDial);
  return pacing;
}

TEST(DialPacing, HoldsNothingBackOnAWarmPool) {
  DialPacing pacing;
  pacing.on_connection_free(kFirstDial);
  EXPECT_EQ(pacing.next(kFirstDial, 100), kUnpaced);
}

TEST(DialPacing, GoesOnDiallingWhileTheOriginIsSilent) {
  DialPacing pacing = dialling();
  EXPECT_EQ(pacing.next(kFirstDial, 100), kOneDial);
  EXPECT_EQ(pacing.next(kFirstDial, 99), kOneDial);
}

TEST(DialPacing, WaitsForAnAnswerAsLongAsAHandshakeWouldTake) {
  DialPacing pacing = dialling();
  pacing.on_handshake_done(kFirstDial + 2ms);
  EXPECT_EQ(pacing.next(kFirstDial + 2250us, 100), (Plan{0, 750us}));
  EXPECT_EQ(pacing.next(kFirstDial + 3ms, 100), kOneDial);
}

TEST(DialPacing, ALongQueueWaitsLess) {
  DialPacing pacing = dialling();
  pacing.on_handshake_done(kFirstDial);
  EXPECT_EQ(pacing.next(kFirstDial, 2000), (Plan{0, 100us}));
}

TEST(DialPacing, StartsOneCallForEachFreeConnection) {
  DialPacing pacing = dialling();
  for (std::size_t count = 0; count < DialPacing::kBatchSize + 3; ++count) {
    pacing.on_connection_free(kFirstDial);
  }
  EXPECT_EQ(pacing.next(kFirstDial, 100).starts, DialPacing::kBatchSize);
  EXPECT_EQ(pacing.next(kFirstDial, 100).starts, 3U);
  EXPECT_EQ(pacing.next(kFirstDial, 100).starts, 0U);
}

TEST(DialPacing, LetsThePoolGrowUnderALoadThatLasts) {
  DialPacing pacing = dialling();
  std::size_t dials = 0;
  for (TimePoint now = kFirstDial; now <= kFirstDial + 10 * DialPacing::kGrowthInterval;
       now += 100us) {
    pacing.on_connection_free(now);
    dials += pacing.next(now, 50).starts - 1;
  }
  EXPECT_EQ(dials, 10U);
}

TEST(DialPacing, FinishesHandshakesBeforeItDialsMore) {
  DialPacing pacing = dialling();
  for (std::size_t count = 0; count < DialPacing::kBatchSize; ++count) {
    pacing.on_tls_dial(kFirstDial);
  }
  pacing.on_handshake_done(kFirstDial);
  EXPECT_EQ(pacing.next(kFirstDial + 10ms, 100).starts, 0U);
  pacing.on_handshake_done(kFirstDial + 10ms);
  EXPECT_EQ(pacing.next(kFirstDial + 11ms, 100), kOneDial);
}

TEST(DialPacing, WaitsLongerForAnOriginThatIsBusyWithHandshakesButNotForEver) {
  DialPacing pacing = dialling();
  const TimePoint last = kFirstDial + DialPacing::kLongestPatience;
  for (TimePoint now = kFirstDial; now < last; now += 20ms) {
    pacing.on_handshake_done(now);
  }
  EXPECT_TRUE(pacing.is_pacing(last));
  pacing.on_handshake_done(last);
  EXPECT_EQ(pacing.next(last + 1ms, 100), kUnpaced);
}

TEST(DialPacing, StandsAsideWhenNoConnectionComesFree) {
  DialPacing pacing = dialling();
  const TimePoint late = kFirstDial + DialPacing::kPatience + 1ms;
  pacing.on_tls_dial(late);
  pacing.on_handshake_done(late);
  EXPECT_EQ(pacing.next(late, 100), kUnpaced);

  pacing.on_connection_free(late);
  EXPECT_TRUE(pacing.is_pacing(late));
}

}  // namespace
}  // namespace exec_server
