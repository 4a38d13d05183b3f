#pragma once

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "door/certificate_authority.h"

// The files and variables that make tools use the door and trust it. Failures throw ConfigError.
namespace exec_server::client {

using ToolVariables = std::vector<std::pair<std::string, std::string>>;

// The authority in `folder`, which is made there on first use.
CertificateAuthority open_authority(const std::string& folder);

// The file of roots that tools trust without us, or empty if there is none.
std::string system_bundle_path();

// Writes ca.pem, bundle.pem and apt.conf, but not the key.
void write_trust_files(const std::string& folder, const CertificateAuthority& authority);

// `folder` is that of the trust files, as an absolute path.
ToolVariables tool_variables(const std::string& proxy_url, const std::string& folder);

// Writes `env`, for a shell to source.
void write_shell_file(const std::string& folder, const ToolVariables& variables, mode_t mode);

}  // namespace exec_server::client
