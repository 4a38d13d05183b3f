#include "net/event_loop.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <gtest/gtest.h>

#include <list>

namespace exec_server {
namespace {

constexpr int kSteps = 1000;

void work_for_a_tenth_of_a_millisecond() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (std::chrono::steady_clock::now() < end) {
  }
}

// These count steps, so a slow machine only makes them easier to pass.

TEST(LoopTurn, EndsInSpiteOfEndlessContinuations) {
  EventLoop loop;
  int steps = 0;
  const std::function<void()> step = [&] {
    work_for_a_tenth_of_a_millisecond();
    if (++steps < kSteps) boost::asio::post(loop.continuations(), step);
  };
  boost::asio::post(loop.continuations(), step);
  Deferred other(loop, [&] { loop.stop(); });
  other.schedule();
  loop.run();
  EXPECT_LT(steps, 50);
}

TEST(LoopTurn, LeavesDeferredTasksForTheNextAndKeepsTheirOrder) {
  EventLoop loop;
  int steps = 0;
  int steps_before_event = kSteps;
  std::list<Deferred> tasks;
  for (int index = 0; index < kSteps; ++index) {
    tasks
        .emplace_back(loop,
                      [&, index] {
                        if (index == 0) loop.poster()([&] { steps_before_event = steps; });
                        work_for_a_tenth_of_a_millisecond();
                        EXPECT_EQ(steps++, index);
                        if (steps == kSteps) loop.stop();
                      })
        .schedule();
  }
  loop.run();
  EXPECT_LT(steps_before_event, 50);
}

}  // namespace
}  // namespace exec_server
