#pragma once

#include "http_runner/policy/file/toml_block.h"
#include "http_runner/secrets/secret.h"

namespace exec_server::policy {

// The keys that a [[secret]] has beside those of any rule.
TomlBlock::Keys secret_keys();

Url oauth_url(const TomlBlock& block);
Secret read_secret_block(const TomlBlock& block);

// The environment variable in which a tool would look for this secret; empty if there is none.
std::string variable_for(const Secret& secret);

// Whether the secret is optional, and its variable is not set.
bool is_absent(const TomlBlock& block);

}  // namespace exec_server::policy
