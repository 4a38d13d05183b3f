#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace exec_server::client {

// What is at a path.
struct FileState {
  enum class Kind : char { absent = '-', file = 'f', link = 'l', other = 'o' };

  // It does not follow a link. A file that cannot be read, or has over 256 MiB, is `other`.
  static FileState of(const std::filesystem::path& path);
  bool operator==(const FileState&) const = default;

  Kind kind = Kind::absent;
  unsigned mode = 0;
  std::string content;  // or a link's target
};

// The guarded files that a command could replace, as they were before it began.
struct Snapshot {
  enum class Role : char { ours = 'o', git = 'g', git_settings = 's' };
  struct Item {
    Role role = Role::ours;
    FileState state;
  };

  std::string to_text() const;
  static std::optional<Snapshot> from_text(const std::string& text);

  std::filesystem::path project;
  std::int64_t time = 0;  // in nanoseconds, as files have it
  std::set<std::filesystem::path> writable;
  std::set<std::filesystem::path> trees;         // git's work trees
  std::set<std::filesystem::path> hook_folders;  // in which any new file counts
  std::map<std::filesystem::path, Item> items;
};

}  // namespace exec_server::client
