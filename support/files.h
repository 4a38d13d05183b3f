#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "support/file.h"

namespace exec_server {

// Reaches files by their paths: any file, or only those beneath one folder and through no link.
// The second kind is for a folder in which someone else may put a link at any moment. Its calls
// block, and those that return an int return 0 or an errno.
class Files {
 public:
  Files() = default;
  // Each path must then be `folder`, a slash, and names other than "..". Throws ConfigError.
  static Files beneath(const std::string& folder);

  bool is_confined() const { return root_ != nullptr; }

  // Empty, with errno set, on failure.
  UniqueFd open(const std::string& path, int flags, mode_t mode = 0) const;
  Result<std::string> read(const std::string& path, std::size_t max_size) const;  // as read_file()
  bool exists(const std::string& path) const;
  int rename(const std::string& from, const std::string& to) const;
  void remove(const std::string& path) const;
  int make_folders_for(const std::string& path) const;  // only if it is confined

 private:
  // A path as the *at() calls take it. If its folder cannot be reached, errno says why.
  struct Place {
    UniqueFd owned;
    int folder = -1;
    std::string name;
  };

  Place locate(const std::string& path, bool makes_folders = false) const;

  std::shared_ptr<const UniqueFd> root_;
  std::size_t prefix_size_ = 0;
};

}  // namespace exec_server
