#include "support/worker.h"

#include <gmock/gmock.h>

#include "tests/common/wait.h"

namespace exec_server {
namespace {

TEST(Worker, DropsOrPushesBackAtItsLimitAndKeepsTheOrder) {
  const test::Gate disk;
  std::vector<int> done;
  Worker<int> worker(10, [&](auto& jobs) {
    disk.wait();
    done.insert(done.end(), jobs.begin(), jobs.end());
  });
  EXPECT_TRUE(worker.try_add(1, 6));
  EXPECT_FALSE(worker.try_add(2, 6));
  EXPECT_FALSE(worker.is_full());
  worker.add(3, 6);
  EXPECT_TRUE(worker.is_full());
  disk.open();
  worker.finish();
  EXPECT_THAT(done, testing::ElementsAre(1, 3));
  EXPECT_FALSE(worker.is_full());
}

TEST(Worker, ReportsAnExceptionAndGoesOn) {
  const test::Gate has_failed;
  std::vector<std::string> outcomes;
  Worker<bool> worker(
      10,
      [](auto& jobs) {
        if (jobs.front()) throw std::bad_alloc();
      },
      [&](const std::optional<Error>& exception) {
        outcomes.push_back(exception ? exception->message : "done");
        has_failed.open();
      });
  worker.add(true);
  has_failed.wait();
  worker.add(false);
  worker.finish();
  EXPECT_THAT(outcomes, testing::ElementsAre("out of memory", "done"));
}

}  // namespace
}  // namespace exec_server
