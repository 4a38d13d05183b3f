#pragma once

#include "http_runner/mcp/request_reader.h"
#include "http_runner/stage.h"
#include "net/event_loop.h"
#include "support/json/reader.h"

namespace exec_server {

// Reads the body of each hop that an MCP rule covers, and has the policy judge its calls. It
// answers a refused call itself, and keeps forbidden tools out of lists.
class McpStage final : public Stage {
 public:
  // With `audits_all`, it also reads other JSON bodies, only to report their calls.
  McpStage(EventLoop& loop, Stage& next, bool audits_all)
      : loop_(loop), next_(next), audits_all_(audits_all) {}

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  std::unique_ptr<Transfer> start_with_body(const StageInput& input, Sink& sink);

  EventLoop& loop_;
  Stage& next_;
  bool audits_all_;
  JsonReader reader_{mcp::kRequestRules};
};

}  // namespace exec_server
