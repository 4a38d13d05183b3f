#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/result.h"

// What sandboxes keep between runs: a folder for each project, under $XDG_STATE_HOME.
namespace exec_server::client {

// It need not exist. An empty `project` stands for the commands that have none.
std::filesystem::path state_of(const std::filesystem::path& project);

// Makes the folder `name` in it, and returns its real path.
Result<std::filesystem::path> make_state(const std::filesystem::path& project,
                                         const std::filesystem::path& name);

// Where a sandbox can write without a flag: the project of the current folder, each project that
// has had a sandbox, and their homes.
std::vector<std::string> usual_sandbox_writes();

}  // namespace exec_server::client
