#pragma once

#include "http_runner/stage.h"
#include "net/event_loop.h"
#include "support/log.h"

namespace exec_server {

// Follows redirects, each as a new request to the stages below, so that all of them see each hop.
class RedirectStage final : public Stage {
 public:
  RedirectStage(EventLoop& loop, Log& log, Stage& next) : loop_(loop), log_(log), next_(next) {}

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  EventLoop& loop_;
  Log& log_;
  Stage& next_;
};

}  // namespace exec_server
