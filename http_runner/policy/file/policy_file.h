#pragma once

#include <string>
#include <string_view>

#include "http_runner/policy/definition.h"
#include "http_runner/policy/options.h"

namespace exec_server::policy {

// The content of `options.file`; empty if there is none. Blocks, and throws ConfigError.
std::string read_policy_text(const PolicyOptions& options);

// Reads `text` as the content of `options.file`, and adds what the other options say. It fetches no
// secret. Throws ConfigError with the file, the line and the cause.
Definition parse_policy_file(std::string_view text, const PolicyOptions& options);

}  // namespace exec_server::policy
