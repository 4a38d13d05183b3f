#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "door/trust_files.h"

namespace exec_server::client {

constexpr std::string_view kPlaceholder = "exec-server-placeholder";

// How the command's environment differs from ours. A variable with no value is removed.
using VariableChanges = std::map<std::string, std::optional<std::string>>;

// The names of variables that hold secrets, each with the text that stands in for it.
using SecretPlaceholders = std::vector<std::pair<std::string, std::string>>;

// Points tools at the door and at the trust files, and takes the secrets out.
VariableChanges command_variables(const std::string& proxy_url, const TrustFiles& trust,
                                  const SecretPlaceholders& placeholders,
                                  const std::vector<std::string>& secret_files, bool is_isolated);

// Takes out each other variable that holds a credential, unless `kept` names it. Returns their
// names.
std::vector<std::string> withhold_credentials(const std::vector<std::string>& kept,
                                              VariableChanges& changes);

// This machine's name, which in the sandbox stands for its loopback.
std::string own_host_name();

}  // namespace exec_server::client
