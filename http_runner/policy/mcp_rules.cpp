#include "http_runner/policy/mcp_rules.h"

namespace exec_server::policy {
namespace {

bool lists_name(const std::vector<std::string>& patterns, std::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const std::string& pattern) { return fits_wildcards(pattern, name); });
}

bool lists_name_in_any_case(const std::vector<std::string>& patterns, std::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return fits_wildcards(to_lower(pattern), to_lower(name));
  });
}

template <typename Test>
const Rule* first_rule(const std::vector<const Rule*>& rules, const Test& test) {
  const auto found =
      std::find_if(rules.begin(), rules.end(), [&](const Rule* rule) { return test(*rule); });
  return found != rules.end() ? *found : nullptr;
}

}  // namespace

bool is_housekeeping(std::string_view method) {
  return method == "initialize" || method == "server/discover" || method == "ping" ||
         method == "logging/setLevel" || method == "subscriptions/listen" ||
         method.starts_with("notifications/") || method.ends_with("/list");
}

const Rule* McpRules::covering() const {
  if (!denies.empty()) return denies.front();
  return first_rule(allows, [](const Rule& rule) { return rule.is_about_mcp(); });
}

const Rule* McpRules::denying(const McpCall& call) const {
  return first_rule(denies, [&](const Rule& rule) {
    return lists_name_in_any_case(rule.mcp_methods, call.method) ||
           (call.is_tool_call() && lists_name_in_any_case(rule.mcp_tools, call.tool));
  });
}

const Rule* McpRules::allowing(const McpCall& call) const {
  return first_rule(allows, [&](const Rule& rule) {
    if (call.is_tool_call() && !rule.mcp_tools.empty())
      return lists_name(rule.mcp_tools, call.tool);
    return rule.mcp_methods.empty() || lists_name(rule.mcp_methods, call.method) ||
           is_housekeeping(call.method);
  });
}

}  // namespace exec_server::policy
