#pragma once

#include "http_runner/inspect/inspector.h"

namespace exec_server {

// Has an inspector read the body of each hop that the judge cares about, and waits for the verdict.
class InspectStage final : public Stage {
 public:
  InspectStage(EventLoop& loop, Stage& next, std::unique_ptr<Inspector> inspector)
      : loop_(loop), next_(next), inspector_(std::move(inspector)) {}

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  EventLoop& loop_;
  Stage& next_;
  std::unique_ptr<Inspector> inspector_;
};

}  // namespace exec_server
