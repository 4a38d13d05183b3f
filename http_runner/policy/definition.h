#pragma once

#include <map>
#include <vector>

#include "http_runner/policy/file/sandbox_table.h"
#include "http_runner/policy/rule_set.h"
#include "http_runner/proxy_settings.h"
#include "http_runner/secrets/secret.h"

namespace exec_server::policy {

// Of the rules that the flag of this name makes.
constexpr std::string_view kFlagRuleLabel = "--allow";

enum class Mode : std::uint8_t { open, enforce, report };

// All that a policy says.
struct Definition {
  bool may_ask() const { return asks_about_rest || !body_ask.rules().empty(); }

  Mode mode = Mode::enforce;
  bool flag_allows_upgrade = false;
  std::optional<ProxySettings> proxies;
  RuleSet allow{Effect::grant};
  RuleSet deny{Effect::deny};
  RuleSet ask{Effect::deny};
  // These hold back only what a body asks for, not whole requests.
  RuleSet body_deny{Effect::deny};
  RuleSet body_ask{Effect::deny};
  bool has_body_rules = false;
  bool asks_about_rest = false;  // whatever no rule allows
  bool allows_any_tunnel = false;
  std::string only_client;  // which a suggested block need not name
  RuleSet secret_scopes{Effect::grant};
  std::vector<Secret> secrets;  // one for each scope, in the same order
  SandboxTable sandbox;
  // What came through pipes, by path, since a reload cannot read them again.
  std::map<std::string, std::string> piped;
};

}  // namespace exec_server::policy
