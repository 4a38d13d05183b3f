#pragma once

#include "cli/flags/flags.h"

namespace exec_server {

// The flags of `codex exec-server` that configure its commands and sandbox. They mean nothing
// here, but a script that passes them must still start. `given` gets the names, never the values.
void add_reference_flags(Flags& flags, std::vector<std::string>& given);

}  // namespace exec_server
