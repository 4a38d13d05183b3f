#pragma once

#include <string>
#include <vector>

#include "sandbox/files/mounts.h"
#include "sandbox/files/run_folder.h"

namespace exec_server::client {

// Files that the command must not get at. Paths may be relative.
struct GuardedFiles {
  std::vector<std::string> kept;     // it may read these, but not change them
  std::vector<std::string> logs;     // the same, but they change from outside
  std::vector<std::string> secrets;  // these look empty
  std::vector<std::string> hidden;   // so do these files and folders
};

// The files among `secrets` that are hidden one by one, which does not hold for a replacement.
std::vector<std::string> secrets_in_shared_folders(const std::vector<std::string>& secrets);

// The descriptors from our caller through which one of `files` can be read, as for /dev/fd/7.
std::vector<int> inherited_descriptors_of(const std::vector<std::string>& files);

// The plain files among `paths`, as absolute paths that mean the same in the sandbox.
std::vector<std::string> existing_files(const std::vector<std::string>& paths);

// For the secrets and the hidden paths. Throws ConfigError for one that cannot be hidden.
std::vector<FileCover> hiding_covers(const GuardedFiles& files, const RunFolder& folder);

}  // namespace exec_server::client
