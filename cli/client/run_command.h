#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/environment.h"
#include "sandbox/files/covers.h"
#include "sandbox/report/learned_policy.h"

namespace exec_server::client {

// What a private server's flags mean for the sandbox. Only the server's own code can tell.
struct PrivateServerFacts {
  GuardedFiles files;
  SecretPlaceholders placeholders;
  LearnedPolicy::IsPrivateName is_private_name;
};

// Reads the server's flags, and may amend them. Empty after a usage error, which has been printed.
// It starts no thread. Throws ConfigError.
using InspectServerFlags = std::function<std::optional<PrivateServerFacts>(
    std::vector<std::string>& arguments, bool is_learning)>;

// `exec-server run`, given the words after "run". Returns the exit status.
int run_in_sandbox(std::vector<std::string> arguments, const InspectServerFlags& inspect);

}  // namespace exec_server::client
