#pragma once

#include <string>
#include <vector>

#include "http_runner/policy/file/sandbox_table.h"
#include "http_runner/policy/options.h"
#include "http_runner/secrets/secret_source.h"

namespace exec_server::policy {

// What a sandbox must know of a policy.
struct Outline {
  // A variable in which a tool would look for a secret, and what the tool should find there.
  struct Placeholder {
    std::string variable;
    std::string text;
  };

  std::vector<Placeholder> placeholders;
  std::vector<std::string> secret_files;  // absolute
  std::vector<SecretSource> commands;
  SandboxTable sandbox;
  bool may_allow_tunnel = false;  // by a rule, or by asking
};

// `texts` are those of `options.files`. It fetches no secret and runs no command. Throws
// ConfigError.
Outline outline_of(const std::vector<PolicyText>& texts, const PolicyOptions& options);

}  // namespace exec_server::policy
