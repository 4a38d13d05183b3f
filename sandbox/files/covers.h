#pragma once

#include <string>
#include <vector>

#include "sandbox/files/mounts.h"
#include "sandbox/files/run_folder.h"

namespace exec_server::client {

// Files that the command must not get at. Paths may be relative.
struct GuardedFiles {
  std::vector<std::string> kept;     // it may read these, but not change them
  std::vector<std::string> secrets;  // these look empty
  std::vector<std::string> hidden;   // so do these files and folders, which must exist
};

// The files among `secrets` that are hidden one by one, which does not hold for a replacement.
std::vector<std::string> secrets_in_shared_folders(const std::vector<std::string>& secrets);

// The descriptors from our caller through which one of `files` can be read, as for /dev/fd/7.
std::vector<int> inherited_descriptors_of(const std::vector<std::string>& files);

// Throws ConfigError for a path that cannot be hidden.
std::vector<FileCover> covers_for(const GuardedFiles& files, const RunFolder& folder);

}  // namespace exec_server::client
