#pragma once

#include "sandbox/git/repositories.h"
#include "sandbox/guard/snapshot.h"

namespace exec_server::client {

// Adds `path` as it is now, with the links on the way to it, as far as they are writable.
void watch_file(Snapshot& snapshot, const std::filesystem::path& path, Snapshot::Role role);
void watch_hooks(Snapshot& snapshot, const std::filesystem::path& folder);
void watch_git(Snapshot& snapshot, const GitParts& parts);

struct Change {
  std::filesystem::path path;
  FileState wanted;
  bool is_new = false;
};

// Where the files differ from `before`. What git has gained since counts too.
std::vector<Change> find_changes(const Snapshot& before, const Git& git);

// Moves each changed file to a new name, and puts the old one back. Returns a line about each.
std::vector<std::string> undo_changes(const Snapshot& before, const Git& git);

}  // namespace exec_server::client
