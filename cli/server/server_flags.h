#pragma once

#include "cli/flags/flags.h"
#include "exec_server/options.h"

namespace exec_server {

void add_server_flags(Flags& flags, ServerOptions& options);
void add_policy_flags(Flags& flags, policy::PolicyOptions& options);

namespace recording {
void add_recording_flags(Flags& flags, RecordingOptions& options);
}

}  // namespace exec_server
