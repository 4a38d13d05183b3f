#pragma once

#include <optional>
#include <string>

namespace exec_server::client {

// The PEM text of npm's `cafile` or `ca`, if it has one. npm then trusts nothing else, not even
// NODE_EXTRA_CA_CERTS. Throws ConfigError.
std::optional<std::string> npm_roots();

}  // namespace exec_server::client
