#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace exec_server {

// What rules can tell of an MCP request or notification. It never holds arguments.
struct McpCall {
  bool is_tool_call() const { return equals_ignoring_case(method, "tools/call"); }

  std::string method;
  std::string tool;  // of a tools/call
};

// The policy's side of a hop that a rule with `mcp_tools` or `mcp_methods` covers.
class McpGuard {
 public:
  // Each gives the reason, unless the request may go on.
  virtual std::optional<std::string> refuse_calls(std::vector<McpCall> calls) = 0;
  virtual std::optional<std::string> refuse_unreadable(std::string_view cause) = 0;

  // False in report mode, which changes nothing.
  virtual bool filters_tools() const = 0;
  virtual bool may_call(std::string_view tool) const = 0;

 protected:
  ~McpGuard() = default;
};

}  // namespace exec_server
