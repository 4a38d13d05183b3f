#pragma once

#include "sandbox/git/repositories.h"
#include "sandbox/view/file_view.h"

// git as the command sees it. These throw ConfigError.
namespace exec_server::client {

// Shows the user's and the system's part of `settings`, without tokens.
void offer_git_settings(const std::vector<GitSetting>& settings, FileView& view);

// Those of `settings` that stand in the repository's own file.
std::vector<GitSetting> own_settings(const Repository& repository,
                                     const std::vector<GitSetting>& settings);

// What the command finds in place of a repository's own settings, if it cannot save them.
// `settings` are all that apply there.
std::vector<GitSetting> unsaved_settings(const Repository& repository,
                                         const std::vector<GitSetting>& settings);

// Keeps git from committing the files that `hiding` makes look empty, and may change its sources
// for that. Returns more covers, and adds to `settings` what the repository needs for them.
std::vector<FileCover> keep_out_of_commits(const Repository& repository, const Git& git,
                                           const RunFolder& folder, std::vector<FileCover>& hiding,
                                           std::vector<GitSetting>& settings);

}  // namespace exec_server::client
