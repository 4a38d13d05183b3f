#pragma once

#include <set>

#include "sandbox/files/search.h"
#include "sandbox/git/git.h"

namespace exec_server::client {

// The repository whose work tree is `tree`. A `gitdir` link that leaves `project` counts only if
// it points back, because a command could have written it.
std::optional<Repository> repository_at(const std::filesystem::path& tree,
                                        const std::filesystem::path& project, const Git& git);

// The work trees at and below these folders, as far as a search reaches.
std::set<std::filesystem::path> trees_under(const std::set<std::filesystem::path>& folders);

// What git reads, and then runs or obeys, in some work trees. The paths need not exist.
struct GitParts {
  GitParts(const std::set<std::filesystem::path>& trees, const Git& git);

  const Repository* at(const std::filesystem::path& tree) const;

  // With those that they track as submodules.
  std::vector<Repository> repositories;
  std::set<std::filesystem::path> settings;
  std::set<std::filesystem::path> pointers;     // `.git` and `commondir` files
  std::set<std::filesystem::path> sound_links;  // the `.git` files that lead to `repositories`
  std::set<std::filesystem::path> hooks;        // folders
  // The folders in which git keeps the state of linked work trees.
  std::set<std::filesystem::path> linked;

 private:
  void add_tree(const std::filesystem::path& tree, const std::filesystem::path& project,
                const Git& git);
  void add_git_folder(const std::filesystem::path& folder);
  void add_modules(const std::filesystem::path& folder);

  std::set<std::filesystem::path> seen_;
};

// The real work tree of one of GitParts::linked.
std::filesystem::path linked_tree(const std::filesystem::path& folder);

}  // namespace exec_server::client
