#pragma once

#include <sys/types.h>

#include "door/trust_files.h"

// The files and variables that make tools use the door. Failures throw ConfigError.
namespace exec_server::client {

// The authority in `folder`, which is made there on first use.
CertificateAuthority open_authority(const std::string& folder);

ToolVariables tool_variables(const std::string& proxy_url, const TrustFiles& trust);

// Writes `env`, for a shell to source.
void write_shell_file(const std::string& folder, const ToolVariables& variables, mode_t mode);

}  // namespace exec_server::client
