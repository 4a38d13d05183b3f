#pragma once

#include <filesystem>

#include "support/paths.h"

namespace exec_server::client {

// Whether a command may be given this real folder without anybody naming it. A home, its
// dot-folders and the system's folders hold too much for that.
bool can_be_project(const std::filesystem::path& folder, const std::filesystem::path& home);

// The git work tree that holds `folder`, or else that folder. Empty if neither can be a project.
std::filesystem::path project_around(const std::filesystem::path& folder,
                                     const std::filesystem::path& home);

}  // namespace exec_server::client
