#include "exec_server/session/accounts.h"

#include <gtest/gtest.h>

#include <list>

#include "exec_server/session/registry.h"

namespace exec_server {
namespace {

// Takes all that it can, and returns how much that was.
std::size_t exhaust(Lease& lease) {
  while (lease.try_resize(lease.amount() + 1)) {
  }
  return lease.amount();
}

TEST(Accounts, GreedyConnectionsLeaveAReserveForModestOnes) {
  const Limits limits{.max_memory = 6400};
  Accounts accounts(limits, 100);
  const auto first = *accounts.open({});
  const auto second = *accounts.open({});
  const auto third = *accounts.open({});
  Lease a(first->memory());
  Lease b(second->memory());
  Lease c(third->memory());
  EXPECT_EQ(exhaust(a), 3200U);
  EXPECT_EQ(exhaust(b), 2400U);
  EXPECT_EQ(exhaust(c), 100U);
  a.resize(0);
  EXPECT_EQ(exhaust(c), 3200U);
}

TEST(Accounts, TheConnectionsOfOneIndividualShareOneShare) {
  const Limits limits{.max_memory = 6400, .max_connections = 4};
  Accounts accounts(limits, 100);
  const Identity greedy{"greedy", true};
  std::list<std::shared_ptr<Account>> opened;
  while (auto account = accounts.open(greedy)) {
    opened.push_back(*account);
  }
  ASSERT_EQ(opened.size(), 3U);
  Lease memory(opened.front()->memory());
  Lease more_memory(opened.back()->memory());
  EXPECT_EQ(exhaust(memory) + exhaust(more_memory), 3200U);
  Lease descriptors(opened.front()->descriptors());
  Lease more_descriptors(opened.back()->descriptors());
  EXPECT_EQ(exhaust(descriptors) + exhaust(more_descriptors), 75U);
  EXPECT_TRUE(accounts.open({"modest", true}));
}

TEST(Accounts, ARateLimitOutlivesConnectionsAndTheSweepOfIdleClients) {
  const Limits limits{.requests_per_second = 0.001};
  Accounts accounts(limits, 100);
  EXPECT_FALSE((*accounts.open({"a", true}))->take_request());
  for (int other = 0; other < 500; ++other) {
    ASSERT_TRUE(accounts.open({std::to_string(other), true}));
  }
  EXPECT_TRUE((*accounts.open({"a", true}))->take_request());
}

TEST(SessionRegistry, KeepsADetachedIdForEightySeconds) {
  SessionRegistry registry(false);
  const TimePoint start;
  const std::string id = registry.create({});
  registry.detach(id, start);
  EXPECT_FALSE(registry.resume(id, {}, start + std::chrono::seconds(80)));
  registry.detach(id, start);
  EXPECT_TRUE(registry.resume(id, {}, start + std::chrono::milliseconds(80'001)));
}

TEST(SessionRegistry, ForgetsTheOldestBeyondItsLimit) {
  SessionRegistry registry(false);
  std::vector<std::string> ids;
  while (ids.size() <= SessionRegistry::kMaxDetached) {
    registry.detach(ids.emplace_back(registry.create({})), {});
  }
  EXPECT_TRUE(registry.resume(ids[0], {}, {}));
  EXPECT_FALSE(registry.resume(ids[1], {}, {}));
}

TEST(SessionRegistry, AdoptingNeverHandsOverAnotherIdentitysSession) {
  SessionRegistry registry(true);
  const std::string id = registry.create({"a", true});
  registry.detach(id, {});
  EXPECT_TRUE(registry.resume(id, {"b", true}, {}));
}

}  // namespace
}  // namespace exec_server
