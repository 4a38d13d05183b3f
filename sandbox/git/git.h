#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/paths.h"

namespace exec_server::client {

struct GitSetting {
  // The part of the key before its first dot, and the part after its last.
  std::string_view section() const { return std::string_view(key).substr(0, key.find('.')); }
  std::string_view name() const { return std::string_view(key).substr(key.rfind('.') + 1); }
  bool operator==(const GitSetting& other) const {
    return key == other.key && value == other.value;
  }

  std::string key;
  std::optional<std::string> value;
  std::string scope;  // system, global, local or worktree
  std::filesystem::path file;
};

// As the text of a file.
std::string format_git_settings(const std::vector<GitSetting>& settings);

struct Repository {
  std::filesystem::path tree;
  std::filesystem::path folder;  // its own git folder
  std::filesystem::path common;  // the one that linked work trees share
};

struct TrackedFile {
  std::string path;
  std::string mode;  // in octal, as git has it
};

// The user's git, asked only what makes it run nothing that a repository names. Without one, or
// where it fails, the answers are empty.
class Git {
 public:
  explicit Git(const UntrustedPlaces& places);

  // All that applies in the repository, or with none in any, with its includes.
  std::vector<GitSetting> settings(const Repository* repository) const;
  // Those in one file's text.
  std::optional<std::vector<GitSetting>> parse_settings(std::string_view text) const;
  std::vector<TrackedFile> tracked_files(const Repository& repository) const;

 private:
  std::optional<std::string> ask(const Repository* repository,
                                 std::vector<std::string> words) const;

  std::string program_;
  std::vector<std::string> environment_;
};

}  // namespace exec_server::client
