#include "http_runner/curl/attempt/resending.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

using Verdict = Resending::Verdict;
constexpr bool kIdempotent = true;
constexpr bool kWholeBody = true;

Verdict send_and_meet(Resending& resending, Setback setback, bool has_whole_body = kWholeBody) {
  if (setback != Setback::spoilt) resending.on_sent();
  return resending.after(setback, has_whole_body);
}

TEST(Resending, AnyRequestThatWasNotReadGoesAgainAndCountsAsUnsent) {
  for (const Setback setback : {Setback::spoilt, Setback::refused, Setback::needs_http1}) {
    Resending post(!kIdempotent);
    EXPECT_EQ(send_and_meet(post, setback), Verdict::again);
    EXPECT_FALSE(post.may_have_arrived());
    EXPECT_EQ(post.may_use_http2(), setback != Setback::needs_http1);
    post.on_sent();
    EXPECT_TRUE(post.may_have_arrived());
  }
}

TEST(Resending, OnlyAnIdempotentRequestOutlivesItsConnection) {
  Resending post(!kIdempotent);
  EXPECT_EQ(send_and_meet(post, Setback::lost), Verdict::unsafe);
  EXPECT_TRUE(post.may_have_arrived());

  Resending get(kIdempotent);
  EXPECT_EQ(send_and_meet(get, Setback::lost), Verdict::again);
  EXPECT_FALSE(get.may_share_connection());
}

TEST(Resending, AGarbledAnswerSendsAnIdempotentRequestOverHttp1) {
  Resending post(!kIdempotent);
  EXPECT_EQ(send_and_meet(post, Setback::garbled), Verdict::unsafe);

  Resending get(kIdempotent);
  EXPECT_EQ(send_and_meet(get, Setback::garbled), Verdict::again);
  EXPECT_TRUE(get.may_have_arrived());
  EXPECT_FALSE(get.may_use_http2());
}

TEST(Resending, ARefusalDoesNotUndoAnEarlierArrival) {
  Resending get(kIdempotent);
  send_and_meet(get, Setback::lost);
  send_and_meet(get, Setback::refused);
  EXPECT_FALSE(get.is_out());
  EXPECT_TRUE(get.may_have_arrived());
}

TEST(Resending, NeverSendsAPartOfABody) {
  for (const Setback setback : {Setback::refused, Setback::needs_http1, Setback::lost}) {
    Resending put(kIdempotent);
    EXPECT_EQ(send_and_meet(put, setback, !kWholeBody), Verdict::body_is_gone);
    EXPECT_EQ(put.may_have_arrived(), setback == Setback::lost);
  }
}

TEST(Resending, GivesUpSharingThenReuseThenHttp2AndThenTheRequest) {
  Resending get(kIdempotent);
  std::string ways;
  do {
    ways += get.may_share_connection()   ? 's'
            : get.may_reuse_connection() ? 'r'
            : get.may_use_http2()        ? '2'
                                         : '1';
  } while (send_and_meet(get, Setback::refused) == Verdict::again);
  EXPECT_EQ(ways, "ssrr221111");
}

}  // namespace
}  // namespace exec_server
