#pragma once

#include "http_runner/policy/file/toml_block.h"
#include "http_runner/policy/rule_set.h"

namespace exec_server::policy {

// Adds to `rule` the keys that are about what a body asks for. Throws ConfigError.
void read_body_keys(const TomlBlock& block, Effect effect, Rule& rule);
bool is_only_for_queries(const TomlBlock& block);

}  // namespace exec_server::policy
