#include "http_runner/curl/http2/sharing.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

constexpr TimePoint kStart{};

Sharing connected_with_streams(std::size_t max_streams) {
  Sharing sharing;
  sharing.on_connected(true);
  sharing.on_request(kStart);
  sharing.on_frame(max_streams);
  return sharing;
}

TEST(Sharing, TakesWaitersButSendsOnlyOneCallUntilTheOriginHasNamedItsLimit) {
  Sharing sharing;
  EXPECT_TRUE(sharing.may_dial());
  sharing.on_connected(true);
  EXPECT_FALSE(sharing.may_dial());
  EXPECT_TRUE(sharing.is_opening());
  EXPECT_EQ(sharing.capacity(), 1);
  EXPECT_TRUE(sharing.has_room(Sharing::kMaxStreams - 1, kStart));
  EXPECT_FALSE(sharing.has_room(Sharing::kMaxStreams, kStart));
}

TEST(Sharing, FollowsTheOriginsLimitUpToOurOwn) {
  Sharing sharing = connected_with_streams(3);
  EXPECT_FALSE(sharing.is_opening());
  EXPECT_TRUE(sharing.has_room(2, kStart));
  EXPECT_FALSE(sharing.has_room(3, kStart));
  sharing.on_frame(0);
  EXPECT_FALSE(sharing.has_room(0, kStart));
  sharing.on_frame(UINT32_MAX);
  EXPECT_EQ(sharing.capacity(), Sharing::kMaxStreams);
}

TEST(Sharing, AnHttp1ConnectionTakesOneCallAtATimeHoweverLongItWasQuiet) {
  Sharing sharing;
  sharing.on_connected(false);
  sharing.on_request(kStart);
  EXPECT_FALSE(sharing.has_room(1, kStart));
  EXPECT_TRUE(sharing.has_room(0, kStart + 10 * Sharing::kMaxSilence));
}

TEST(Sharing, TakesNoCallWhileARequestMeetsSilence) {
  Sharing sharing = connected_with_streams(10);
  const TimePoint later = kStart + 10 * Sharing::kMaxSilence;
  EXPECT_TRUE(sharing.has_room(1, later)) << "nothing was asked";
  sharing.on_request(later);
  sharing.on_request(later + Sharing::kMaxSilence - Duration(1));
  EXPECT_TRUE(sharing.has_room(2, later + Sharing::kMaxSilence - Duration(1)));
  EXPECT_FALSE(sharing.has_room(2, later + Sharing::kMaxSilence));
  sharing.on_frame(10);
  EXPECT_TRUE(sharing.has_room(2, later + Sharing::kMaxSilence));
}

TEST(Sharing, OutlivesACancelOnlyIfItHasSpokenSinceTheLastRequest) {
  Sharing sharing = connected_with_streams(10);
  sharing.on_call_given_up(false);
  EXPECT_FALSE(sharing.is_retired());
  sharing.on_request(kStart);
  sharing.on_call_given_up(false);
  EXPECT_TRUE(sharing.is_retired());
}

TEST(Sharing, ATimeoutRetiresItForGood) {
  Sharing sharing = connected_with_streams(10);
  sharing.on_call_given_up(true);
  sharing.on_frame(10);
  sharing.on_connected(true);
  EXPECT_FALSE(sharing.has_room(0, kStart));
}

}  // namespace
}  // namespace exec_server
