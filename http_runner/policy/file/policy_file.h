#pragma once

#include <string>
#include <string_view>

#include "http_runner/policy/definition.h"
#include "http_runner/policy/options.h"

namespace exec_server::policy {

// Blocks, and throws ConfigError.
std::string read_policy_text(const std::string& file);

// Combines `texts`, which are those of `options.files`, with what the other options say. It fetches
// no secret. Throws ConfigError with the file, the line and the cause.
Definition parse_policies(std::vector<PolicyText> texts, const PolicyOptions& options);

}  // namespace exec_server::policy
