#pragma once

#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server {

// Undoes gzip and zstd for requests that ask for it, a bounded piece at a time, and removes
// content-encoding and content-length when it does. Any other coding passes with its headers.
class DecodeStage final : public Stage {
 public:
  DecodeStage(EventLoop& loop, Stage& next) : loop_(loop), next_(next) {}

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  EventLoop& loop_;
  Stage& next_;
};

// The same for one transfer, which `start` makes.
using StartInner = std::function<std::unique_ptr<Transfer>(Sink&)>;
std::unique_ptr<Transfer> decoded(EventLoop& loop, const CallContext& call, Sink& sink,
                                  const StartInner& start);

}  // namespace exec_server
