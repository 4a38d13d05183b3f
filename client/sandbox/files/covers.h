#pragma once

#include <string>
#include <vector>

#include "client/sandbox/files/mounts.h"
#include "client/sandbox/files/run_folder.h"

namespace exec_server::client {

// Files that the command must not get at. Paths may be relative.
struct GuardedFiles {
  std::vector<std::string> kept;     // it may read these, but not change them
  std::vector<std::string> secrets;  // these look empty
  std::vector<std::string> hidden;   // so do these files and folders, which must exist
};

// Throws ConfigError for a path that cannot be hidden.
std::vector<FileCover> covers_for(const GuardedFiles& files, const RunFolder& folder);

}  // namespace exec_server::client
