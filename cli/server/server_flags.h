#pragma once

#include "cli/flags/flags.h"
#include "exec_server/options.h"

namespace exec_server {

void add_server_flags(Flags& flags, ServerOptions& options);
void add_policy_flags(Flags& flags, policy::PolicyOptions& options);

// The flags of `codex exec-server` that configure its commands and sandbox. They mean nothing
// here, but a script that passes them must still start. `given` gets the names, never the values.
void add_reference_flags(Flags& flags, std::vector<std::string>& given);

namespace recording {
void add_redaction_flags(Flags& flags, RedactionRules& rules);
void add_recording_flags(Flags& flags, RecordingOptions& options);
}  // namespace recording

// Fills `options.presets`, and puts their mirrors' tokens into our environment, so there must be no
// other thread yet. Throws ConfigError.
void resolve_presets(policy::PolicyOptions& options);

}  // namespace exec_server
