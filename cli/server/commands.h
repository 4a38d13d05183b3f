#pragma once

#include <string>
#include <vector>

namespace exec_server {

// Returns the exit status: 0, 1 for bad configuration or a failed replay or recording, or 2 for
// a usage error. --help begins with `overview`.
int run_serve_command(std::vector<std::string> arguments, const std::string& overview);
// `exec-server check`: validates a policy and explains what it would do with a request.
int run_login_command(std::vector<std::string> arguments);
int run_logout_command(std::vector<std::string> arguments);
int run_watch_command(std::vector<std::string> arguments);
int run_check_command(std::vector<std::string> arguments);
// `exec-server preset`: lists the presets, or prints one.
int run_preset_command(std::vector<std::string> arguments);
// `exec-server scan`: looks for credentials in recordings.
int run_scan_command(std::vector<std::string> arguments);
// `exec-server token`: prints a JWT.
int run_token_command(std::vector<std::string> arguments);

}  // namespace exec_server
