#pragma once

#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server {

// Undoes the codings that take_codings() chooses, a bounded piece at a time.
class DecodeStage final : public Stage {
 public:
  DecodeStage(EventLoop& loop, Stage& next) : loop_(loop), next_(next) {}

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  EventLoop& loop_;
  Stage& next_;
};

// Undoes every coding that we can for one transfer, which `start` makes.
using StartInner = std::function<std::unique_ptr<Transfer>(Sink&)>;
std::unique_ptr<Transfer> decoded(EventLoop& loop, const CallContext& call, Sink& sink,
                                  const StartInner& start);

}  // namespace exec_server
