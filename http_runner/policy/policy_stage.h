#pragma once

#include <list>

#include "http_runner/policy/policy.h"
#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server {

class Log;

// What the policy stages of all loops have in common.
struct PolicyShare {
  Operator* person = nullptr;
  policy::SseEndpoints* endpoints = nullptr;
  bool can_restart = true;  // a hop that was denied its address, which a recording would hold twice
};

// Judges each hop, and each address that the stages below want to use for it.
class PolicyStage final : public Stage {
 public:
  // What report mode lets through goes to `log`, if there is one.
  PolicyStage(EventLoop& loop, Stage& next, std::shared_ptr<const policy::Policy> policy,
              Log* log = nullptr, PolicyShare shared = {})
      : loop_(loop), next_(next), policy_(std::move(policy)), log_(log), shared_(shared) {}

  const std::shared_ptr<const policy::Policy>& policy() const { return policy_; }
  // Hops under way are judged again, and end if it denies them. They keep their secrets and proxy.
  void set_policy(std::shared_ptr<const policy::Policy> policy);

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  class Hop;

  EventLoop& loop_;
  Stage& next_;
  std::shared_ptr<const policy::Policy> policy_;
  Log* log_;
  PolicyShare shared_;
  std::list<Hop*> hops_;
};

}  // namespace exec_server
