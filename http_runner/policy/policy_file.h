#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "http_runner/policy/rule_set.h"
#include "http_runner/proxy_settings.h"
#include "http_runner/secrets/secret.h"

namespace exec_server::policy {

struct PolicyOptions {
  std::string file;                        // --policy
  std::vector<std::string> allowed_hosts;  // --allow
  bool has_client_identities = false;      // without them, `clients` is an error
  bool needs_secret_values = true;         // false when nothing will be sent, as in replay
};

enum class Mode : std::uint8_t { open, enforce, report };

// All that a policy says.
struct Definition {
  Mode mode = Mode::enforce;
  std::optional<ProxySettings> proxies;
  RuleSet allow{Effect::grant};
  RuleSet deny{Effect::deny};
  RuleSet secret_scopes{Effect::grant};
  std::vector<Secret> secrets;  // one for each scope, in the same order
};

// Reads `text` as the content of `options.file`, and fetches the secrets that it names.
// Throws ConfigError with the file, the line and the cause.
Definition parse_policy_file(std::string_view text, const PolicyOptions& options);

}  // namespace exec_server::policy
