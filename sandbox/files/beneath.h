#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "support/file.h"

// For folders in which a command may have left symbolic links. None of these follows one.
namespace exec_server::client {

// An O_PATH descriptor; empty, with errno set, on failure.
UniqueFd open_without_links(const std::filesystem::path& path);

// A path by which we can reach what `descriptor` is open on.
std::string path_of(const UniqueFd& descriptor);

// Gives `name` a new name that nothing has, and returns it. Throws ConfigError.
std::string set_aside(const UniqueFd& folder, const std::string& name);
bool was_set_aside(const std::filesystem::path& path);

// Opens the folder at the absolute `path`, taking `root` for "/". It makes the missing folders on
// the way, and sets aside whatever else has their names. Throws ConfigError.
UniqueFd make_folders(const std::string& root, const std::filesystem::path& path);

}  // namespace exec_server::client
