#pragma once

#include "http_runner/secrets/secret_source.h"
#include "support/paths.h"

namespace exec_server {

// The absolute path of the command's program, as a shell in its folder would find it now, but not
// through a folder on PATH that a sandbox can write. Empty if there is none.
std::string find_program(const SecretSource& source, const UntrustedPlaces& places);

// The existing files that its arguments name.
std::vector<std::string> argument_files(const SecretSource& source);

// Settles what the source runs from now on. Its files in `places` are copied, and it loses each
// other way to them that we can see. Throws ConfigError if it cannot do without one.
void prepare_command(SecretSource& source, const UntrustedPlaces& places);

}  // namespace exec_server
