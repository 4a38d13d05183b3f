#pragma once

#include <vector>

#include "http_runner/intent.h"
#include "http_runner/policy/rule_set.h"

namespace exec_server::policy {

// What a client needs to keep a session and to see what there is.
bool is_housekeeping(std::string_view method);

// The rules that fit a request, as far as the MCP calls in its body are concerned.
struct McpRules {
  // The first with `mcp_tools` or `mcp_methods`. If there is none, the body is not looked at.
  const Rule* covering() const;
  // The first that denies or allows the call; null if none does.
  const Rule* denying(const McpCall& call) const;
  const Rule* allowing(const McpCall& call) const;

  std::vector<const Rule*> denies;
  std::vector<const Rule*> allows;  // with or without those keys; empty if none covers the request
};

}  // namespace exec_server::policy
