#include "http_runner/curl/attempt/upload_feed.h"

#include <gtest/gtest.h>

#include <string>

namespace exec_server {
namespace {

constexpr bool kKeep = true;

struct TextSource final : BodySource {
  void set_reader(Reader* /*reader*/) override {}
  std::string_view available() const override { return std::string_view(text).substr(taken); }
  void consume(std::size_t count) override { taken += count; }
  std::uint64_t consumed() const override { return taken; }
  bool has_ended() const override { return is_whole; }

  std::string text = "abcdefgh";
  std::size_t taken = 0;
  bool is_whole = false;
};

struct Feeding : testing::Test {
  std::string read(std::size_t size, bool should_keep) {
    std::string room(size, '\0');
    room.resize(feed.read(room, should_keep));
    return room;
  }

  TextSource source;
  Quota memory{2 * UploadFeed::kMaxKept};
  UploadFeed feed{source, memory};
};

TEST_F(Feeding, GivesWhatItKeptAgainAndThenTheRest) {
  EXPECT_EQ(read(5, kKeep), "abcde");
  ASSERT_TRUE(feed.can_rewind());
  feed.rewind();
  EXPECT_EQ(read(3, !kKeep), "abc");
  feed.on_answer();
  EXPECT_EQ(read(9, !kKeep), "de");
  EXPECT_EQ(read(9, !kKeep), "fgh");
  EXPECT_FALSE(feed.can_rewind());
  EXPECT_EQ(memory.used(), 0);
}

TEST_F(Feeding, IsDryOnlyWhileMoreIsToCome) {
  read(9, kKeep);
  EXPECT_TRUE(feed.is_dry());
  feed.rewind();
  EXPECT_FALSE(feed.is_dry());
  read(9, kKeep);
  source.is_whole = true;
  EXPECT_FALSE(feed.is_dry());
  EXPECT_EQ(read(9, kKeep), "");
  EXPECT_TRUE(feed.can_rewind());
}

TEST_F(Feeding, KeepsNothingAfterAGapOrAnAnswer) {
  EXPECT_TRUE(feed.can_rewind());
  read(2, kKeep);
  feed.on_answer();
  EXPECT_EQ(read(2, kKeep), "cd");
  EXPECT_FALSE(feed.can_rewind());
  EXPECT_EQ(memory.used(), 0);
}

TEST_F(Feeding, KeepsUpToItsLimit) {
  source.text.resize(UploadFeed::kMaxKept + 1, 'z');
  read(UploadFeed::kMaxKept, kKeep);
  EXPECT_TRUE(feed.can_rewind());
  EXPECT_EQ(memory.used(), UploadFeed::kMaxKept);
  EXPECT_EQ(read(1, kKeep), "z");
  EXPECT_FALSE(feed.can_rewind());
}

TEST_F(Feeding, GoesOnWithoutKeepingWhenMemoryIsShort) {
  const Lease others(memory, memory.limit());
  EXPECT_EQ(read(2, kKeep), "ab");
  EXPECT_FALSE(feed.can_rewind());
}

}  // namespace
}  // namespace exec_server
