#pragma once

#include "http_runner/inspect/git/git_inspector.h"
#include "http_runner/inspect/graphql/graphql_inspector.h"
#include "http_runner/inspect/inspect_stage.h"
#include "http_runner/inspect/mcp/mcp_inspector.h"

namespace exec_server {

// A stage for each topic. A request must pass all that its rules name.
class Inspections final : public Stage {
 public:
  Inspections(EventLoop& loop, Stage& next, bool audits_mcp, bool audits_git)
      : mcp_(loop, next, mcp::make_inspector(audits_mcp)),
        graphql_(loop, mcp_, graphql::make_inspector()),
        git_(loop, graphql_, git::make_inspector(audits_git)) {}

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override {
    return git_.start(input, sink);
  }

 private:
  InspectStage mcp_;
  InspectStage graphql_;
  InspectStage git_;
};

}  // namespace exec_server
