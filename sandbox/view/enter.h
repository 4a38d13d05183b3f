#pragma once

#include "sandbox/view/layout.h"

// For the init, in a mount namespace of its own. These throw ConfigError.
namespace exec_server::client {

// Builds the tree on the empty folder `stage`, and makes it the root. The host's tree is then gone
// from the namespace. The current folder keeps its path.
void enter_view(const std::vector<ViewEntry>& entries, const std::string& stage);

// Mounts a proc that shows only the sandbox's processes.
void mount_processes(const std::string& target);

}  // namespace exec_server::client
