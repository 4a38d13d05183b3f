#include "support/buffer.h"

#include <gtest/gtest.h>

#include <random>

namespace exec_server {
namespace {

TEST(Buffer, BehavesLikeAString) {
  std::mt19937 random(1);
  Buffer buffer;
  std::string model;
  for (int step = 0; step < 5000; ++step) {
    const std::string piece(random() % 700, static_cast<char>(step));
    const std::size_t some = random() % (model.size() + 1);
    switch (random() % 6) {
      case 0:
        buffer.drop_front(some);
        model.erase(0, some);
        break;
      case 1:
        buffer.reserve(some);
        break;
      case 2:
        buffer.commit(piece.copy(buffer.prepare(piece.size() + 1), piece.size()));
        model += piece;
        break;
      case 3:
        buffer.append('x');
        model += 'x';
        break;
      default:
        buffer.append(piece);
        model += piece;
    }
    ASSERT_EQ(buffer.view(), model);
  }
}

TEST(Buffer, MovingHandsOverTheMemory) {
  Buffer source("content");
  const char* memory = source.data();
  Buffer target("replaced");
  target = std::move(source);
  EXPECT_EQ(target.data(), memory);
  EXPECT_EQ(target.view(), "content");
}

TEST(Buffer, GrowsGeometrically) {
  Buffer buffer;
  int growths = 0;
  for (int count = 0; count < 100'000; ++count) {
    growths += buffer.size() == buffer.capacity() ? 1 : 0;
    buffer.append('x');
  }
  EXPECT_LE(growths, 12);
}

}  // namespace
}  // namespace exec_server
