#pragma once

#include "cli/client/run_options.h"
#include "door/trust_files.h"
#include "sandbox/report/learned_policy.h"
#include "sandbox/surroundings.h"

namespace exec_server::client {

// What the flags and the policy mean for the sandbox.
struct RunFacts {
  FilePlan files;
  SecretPlaceholders placeholders;
  LearnedPolicy::IsPrivateName is_private_name;
  bool records = false;  // to one file
  Tunnels tunnels = Tunnels::any;
};

// Reads a private server's flags, and amends them. Empty after a usage error, which has been
// printed. It starts no thread. Throws ConfigError.
std::optional<RunFacts> gather_run_facts(RunOptions& options);

}  // namespace exec_server::client
