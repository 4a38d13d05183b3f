#pragma once

#include <vector>

#include "http_runner/intent.h"
#include "http_runner/policy/rule_set.h"

namespace exec_server::policy {

// What an MCP client needs to keep a session and to see what there is.
bool is_housekeeping(std::string_view method);

// The rules that fit a request, as far as what its body asks for is concerned.
struct BodyRules {
  // The first rule about the topic. If there is none, the body is not read for it.
  const Rule* covering(Topic topic) const;

  // The first that denies or allows the act; null if none does.
  const Rule* denying(const Act& act) const;
  const Rule* allowing(const Act& act) const;
  // Those that ask about it, and have not yielded to a grant.
  std::vector<const Rule*> asking(const Act& act) const;

  // Whether the tool is denied whatever its arguments, and whether some call of it could go on.
  bool denies_tool(std::string_view tool) const;
  bool offers_tool(std::string_view tool) const;
  // The pointers of the rules that list this tool.
  std::vector<std::string_view> judged_arguments(std::string_view tool) const;

  std::vector<const Rule*> denies;
  std::vector<const Rule*> asks;
  std::vector<const Rule*> allows;  // about a topic or not; empty if none covers the request
  // The allow rules of each stream that has named this URL. An MCP call needs one of each too.
  std::vector<std::vector<const Rule*>> limits;
};

// Whether some reader could take the text for a path that has the step `..`.
bool may_climb(std::string_view text);

}  // namespace exec_server::policy
