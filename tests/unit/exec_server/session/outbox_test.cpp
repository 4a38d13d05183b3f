#include "exec_server/session/outbox.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

// Notes the first byte of each message, and sends nothing until it is told to.
class OutboxTest : public ::testing::Test, protected Outlet {
 protected:
  struct Repeater final : Outbox::Source {
    Repeater(Outbox& to, char letter, std::size_t size, int times)
        : Source(to), outbox(to), message(size, letter), left(times) {
      outbox.request_turn(*this, message.size());
    }
    void take_turn() override {
      outbox.send(Buffer(message));
      if (--left > 0) outbox.request_turn(*this, message.size());
    }

    Outbox& outbox;
    std::string message;
    int left;
  };

  void write(Buffer message) override {
    order_ += message.view().front();
    unsent_ += message.size();
  }
  std::size_t unsent() const override { return unsent_; }

  void run_turn() {
    Deferred stop(loop_, [this] { loop_.stop(); });
    stop.schedule();
    loop_.run();
  }
  void drain() {
    unsent_ = 0;
    outbox_.on_sent();
    run_turn();
  }

  EventLoop loop_;
  Quota memory_{64 * kMiB};
  Outbox outbox_{loop_, *this, memory_};
  std::string order_;
  std::size_t unsent_ = 0;
};

TEST_F(OutboxTest, BulkSourcesTakeTurnsAndASmallOneOvertakesThem) {
  Repeater a(outbox_, 'a', 256 * kKiB, 2);
  Repeater b(outbox_, 'b', 256 * kKiB, 2);
  run_turn();
  EXPECT_EQ(order_, "a");
  EXPECT_EQ(memory_.used(), 256 * kKiB);
  Repeater small(outbox_, 's', 100, 1);
  for (int round = 0; round < 3; ++round) {
    run_turn();
    drain();
  }
  EXPECT_EQ(order_, "asbab");
}

TEST_F(OutboxTest, AFloodOfSmallMessagesDoesNotStarveBulk) {
  Repeater small(outbox_, 's', 16 * kKiB, 1000);
  Repeater bulk(outbox_, 'b', 256 * kKiB, 1);
  run_turn();
  EXPECT_EQ(order_.find('b'), 16U);
}

TEST_F(OutboxTest, OnlyAnswersThatSkippedTheQueueCountAsOverflow) {
  Repeater large(outbox_, 'l', 20 * kMiB, 1);
  run_turn();
  EXPECT_FALSE(outbox_.is_overflowing());
  outbox_.send(Buffer(std::string(outbox_.overflow_cap() + 1, 'x')));
  EXPECT_TRUE(outbox_.is_overflowing());
}

}  // namespace
}  // namespace exec_server
