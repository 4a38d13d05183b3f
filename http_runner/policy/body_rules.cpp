#include "http_runner/policy/body_rules.h"

#include <filesystem>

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

// As a tool that takes it for a path, or for a part of a URL, might read it.
std::string as_loose_path(std::string_view text) {
  const std::string decoded = percent_decode(percent_decode(trim(text)));
  return replace_all(decoded.substr(0, decoded.find('\0')), "\\", "/");
}

bool may_fit(const std::vector<std::string>& patterns, const std::string& text) {
  const std::string loose = as_loose_path(text);
  const std::string path =
      std::filesystem::path(loose.substr(0, loose.find_first_of(";?#"))).lexically_normal();
  return may_climb(text) || lists_name_in_any_case(patterns, text) ||
         lists_name_in_any_case(patterns, path) ||
         (path.ends_with('/') && lists_name_in_any_case(patterns, path.substr(0, path.size() - 1)));
}

bool fits_arguments(const Rule& rule, const McpCall& call, Effect effect) {
  return std::ranges::all_of(rule.mcp_arguments, [&](const auto& wanted) {
    const auto argument = std::ranges::find(call.arguments, wanted.first, &Argument::pointer);
    if (argument == call.arguments.end()) return false;
    const std::optional<std::string>& text = argument->text;
    if (effect == Effect::deny) return !text || may_fit(wanted.second, *text);
    return text && !may_climb(*text) && lists_name(wanted.second, *text);
  });
}

// For deny and ask rules.
bool holds_back(const Rule& rule, const Act& act) {
  if (const auto* update = std::get_if<RefUpdate>(&act))
    return lists_name_in_any_case(rule.git_refs, update->ref);
  const auto* call = std::get_if<McpCall>(&act);
  return call != nullptr &&
         (lists_name_in_any_case(rule.mcp_methods, call->method) ||
          (call->is_tool_call() && lists_name_in_any_case(rule.mcp_tools, call->tool) &&
           fits_arguments(rule, *call, Effect::deny)));
}

bool follows_task(std::string_view method) {
  return method == "tasks/get" || method == "tasks/result" || method == "tasks/update" ||
         method == "tasks/cancel";
}

bool admits_call(const Rule& rule, const McpCall& call) {
  if (call.is_tool_call() && !rule.mcp_tools.empty())
    return lists_name(rule.mcp_tools, call.tool) && fits_arguments(rule, call, Effect::grant);
  if (lists_name(rule.mcp_methods, call.method)) return true;
  // Clients that share a secret would see each other's tasks.
  if (!rule.clients.empty() && equals_ignoring_case(call.method, "tasks/list")) return false;
  return rule.mcp_methods.empty() || is_housekeeping(call.method) ||
         (follows_task(call.method) &&
          (!rule.mcp_tools.empty() || lists_name(rule.mcp_methods, "tools/call")));
}

bool admits(const Rule& rule, const Act& act) {
  if (rule.topic() != topic_of(act)) return !rule.topic();
  if (const auto* call = std::get_if<McpCall>(&act)) return admits_call(rule, *call);
  if (const auto* update = std::get_if<RefUpdate>(&act))
    return lists_name(rule.git_refs, update->ref) && (rule.allows_git_delete || !update->is_delete);
  return is_query(act);
}

}  // namespace

bool may_climb(std::string_view text) {
  const std::string path = as_loose_path(text);
  return std::ranges::any_of(split_at(path, '/'), [](std::string_view step) {
    return trim(step.substr(0, step.find_first_of(";?#"))) == "..";
  });
}

bool is_housekeeping(std::string_view method) {
  return method == "initialize" || method == "server/discover" || method == "ping" ||
         method == "logging/setLevel" || method == "subscriptions/listen" ||
         method.starts_with("notifications/") || method.ends_with("/list");
}

const Rule* BodyRules::covering(Topic topic) const {
  const auto is_about = [&](const Rule& rule) { return rule.topic() == topic; };
  if (const Rule* rule = first_rule(denies, is_about)) return rule;
  if (const Rule* rule = first_rule(asks, is_about)) return rule;
  if (topic == Topic::mcp && !limits.empty()) return first_rule(limits.front(), is_about);
  // MCP is read all the same, for the audit log and the metrics.
  const bool is_open = topic != Topic::mcp && first_rule(allows, [](const Rule& rule) {
                                                return !rule.topic();
                                              }) != nullptr;
  return is_open ? nullptr : first_rule(allows, is_about);
}

const Rule* BodyRules::denying(const Act& act) const {
  return first_rule(denies, [&](const Rule& rule) { return holds_back(rule, act); });
}

const Rule* BodyRules::allowing(const Act& act) const {
  const auto admits_it = [&](const Rule& rule) { return admits(rule, act); };
  const bool is_limited =
      topic_of(act) == Topic::mcp && std::ranges::any_of(limits, [&](const auto& rules) {
        return first_rule(rules, admits_it) == nullptr;
      });
  return is_limited ? nullptr : first_rule(allows, admits_it);
}

std::vector<const Rule*> BodyRules::asking(const Act& act) const {
  std::vector<const Rule*> found;
  std::ranges::copy_if(asks, std::back_inserter(found), [&](const Rule* ask) {
    const auto lifts_it = [&](const Rule& rule) {
      return is_listed(rule.lifts, ask->text) && admits(rule, act);
    };
    return holds_back(*ask, act) &&
           first_rule(limits.empty() ? allows : limits.front(), lifts_it) == nullptr;
  });
  return found;
}

bool BodyRules::denies_tool(std::string_view tool) const {
  return denying(McpCall{"tools/call", std::string(tool)}) != nullptr;
}

bool BodyRules::offers_tool(std::string_view tool) const {
  const Act call = McpCall{"tools/call", std::string(tool)};
  const auto may_allow = [&](const Rule& rule) {
    return lists_name(rule.mcp_tools, tool) || admits(rule, call);
  };
  const auto may_ask = [&](const Rule& rule) {
    return lists_name_in_any_case(rule.mcp_tools, tool) || holds_back(rule, call);
  };
  return first_rule(allows, may_allow) != nullptr || first_rule(asks, may_ask) != nullptr;
}

std::vector<std::string_view> BodyRules::judged_arguments(std::string_view tool) const {
  std::vector<std::string_view> pointers;
  std::vector lists{&denies, &asks, &allows};
  for (const auto& rules : limits) {
    lists.push_back(&rules);
  }
  for (const auto* rules : lists) {
    for (const Rule* rule : *rules) {
      if (rule->mcp_arguments.empty() || !lists_name_in_any_case(rule->mcp_tools, tool)) continue;
      for (const auto& argument : rule->mcp_arguments) {
        if (!is_listed(pointers, argument.first)) pointers.emplace_back(argument.first);
      }
    }
  }
  return pointers;
}

}  // namespace exec_server::policy
