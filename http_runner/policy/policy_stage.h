#pragma once

#include "http_runner/policy/policy.h"
#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server {

class Log;

// Judges each hop, and each address that the stages below want to use for it.
class PolicyStage final : public Stage {
 public:
  // What report mode lets through goes to `log`, if there is one.
  PolicyStage(EventLoop& loop, Stage& next, std::shared_ptr<const policy::Policy> policy,
              Log* log = nullptr)
      : loop_(loop), next_(next), policy_(std::move(policy)), log_(log) {}

  // For hops that start from now on. Those under way keep the policy that they began with.
  void set_policy(std::shared_ptr<const policy::Policy> policy) { policy_ = std::move(policy); }

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  EventLoop& loop_;
  Stage& next_;
  std::shared_ptr<const policy::Policy> policy_;
  Log* log_;
};

}  // namespace exec_server
