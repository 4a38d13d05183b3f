#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/text.h"

namespace exec_server {

// A protocol in requests' bodies that rules can be about.
enum class Topic : std::uint8_t { mcp };

// What rules can tell of an MCP request or notification. It never holds arguments.
struct McpCall {
  bool is_tool_call() const { return equals_ignoring_case(method, "tools/call"); }

  std::string method;
  std::string tool;  // of a tools/call
};

// What a request's body asks for. Inspectors write it and know no rule; rules read it and know no
// wire format.
struct Intent {
  std::vector<McpCall> mcp_calls;
  // Why the body cannot be read, or an origin could find more in it. It quotes no argument.
  std::optional<std::string> doubt;
};

}  // namespace exec_server
