#pragma once

#include "http_runner/secrets/secret_source.h"

namespace exec_server {

// The absolute path of the command's program, as a shell in its folder would find it now; empty if
// there is none. A sandbox guards that file, so no later lookup may find another.
std::string find_program(const SecretSource& source);

// Runs the source's command to its end, with no shell, input or terminal, and returns its standard
// output. Its standard error is dropped, since that may hold the secret too. At the time limit, or
// once `stop_fd` is readable, the command and its children are killed.
Result<std::string> run_secret_command(const SecretSource& source, int stop_fd);

}  // namespace exec_server
