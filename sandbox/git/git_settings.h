#pragma once

#include "sandbox/git/git.h"

// What git's settings mean for a sandbox. Nothing here does I/O.
namespace exec_server::client {

// Without tokens, and without what needs a login or a key that the sandbox lacks.
std::vector<GitSetting> for_sandbox(std::vector<GitSetting> settings);

bool is_include(const GitSetting& setting);

// The file or folder that a setting's value names. `base` is where a relative one starts.
std::filesystem::path named_path(const GitSetting& setting, const std::filesystem::path& base);

// The settings that a file should have, if `now` differs from `before` in more than its branches
// and its remotes' URLs. A file that is new may also have what `git init` writes.
std::optional<std::vector<GitSetting>> turned_back(
    const std::optional<std::vector<GitSetting>>& before, const std::vector<GitSetting>& now);

}  // namespace exec_server::client
