#pragma once

#include <functional>

#include "sandbox/git/git.h"

// What git's settings mean for a sandbox. Nothing here does I/O.
namespace exec_server::client {

// Without tokens, and without what needs a login or a key that the sandbox lacks.
std::vector<GitSetting> for_sandbox(std::vector<GitSetting> settings);

// Whether its value is a command that git runs.
bool is_command(const GitSetting& setting);
bool is_include(const GitSetting& setting);

// The file or folder that a setting's value names. `base` is where a relative one starts.
std::filesystem::path named_path(const GitSetting& setting, const std::filesystem::path& base);

// The settings that a file should have, if `now` differs from `before` in more than its branches
// and its remotes' URLs. A file that is new may also have what `git init` and `git clone` write.
std::optional<std::vector<GitSetting>> turned_back(
    const std::optional<std::vector<GitSetting>>& before, const std::vector<GitSetting>& now,
    const std::function<bool(const std::string&)>& is_writable_tree = nullptr);

}  // namespace exec_server::client
