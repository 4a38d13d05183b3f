#pragma once

#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server {

// Adds the secrets that the hop's policy gives it, and scrubs them from its response.
class SecretStage final : public Stage {
 public:
  SecretStage(EventLoop& loop, Stage& next) : loop_(loop), next_(next) {}

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  EventLoop& loop_;
  Stage& next_;
};

}  // namespace exec_server
