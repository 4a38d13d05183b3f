#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sandbox/files/mounts.h"
#include "sandbox/files/run_folder.h"

namespace exec_server::client {

// Writes the sandbox's versions of the files that tell programs how to resolve names and whom to
// trust. `folder` has its trust files already. Throws ConfigError.
std::vector<FileCover> system_file_covers(const RunFolder& folder);

// nsswitch.conf, with no way to resolve a name but /etc/hosts and DNS.
std::string with_plain_host_lookup(std::string_view nsswitch);

// A Java key store (JKS) that trusts each certificate in `pem`.
std::string java_trust_store(std::string_view pem);

}  // namespace exec_server::client
