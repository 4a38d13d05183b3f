#pragma once

#include <string>
#include <vector>

#include "sandbox/view/layout.h"
#include "support/file.h"

namespace exec_server::client {

// Inside the sandbox, `target` shows `source` and cannot be changed. Both are absolute. They are
// the same for a file that is only to be kept from change.
struct FileCover {
  std::string target;
  std::string source;
};

// The sandbox's view of the files. It lives in the init, in a mount namespace of its own.
class SandboxMounts {
 public:
  // Enters `view`, unless that is empty, and lays the covers in their order. A target that does not
  // exist is left out. /proc shows only the sandbox. `folder` is the RunFolder's path.
  // Throws ConfigError.
  SandboxMounts(std::string folder, const std::vector<ViewEntry>& view,
                std::vector<FileCover> covers);

  // Does nothing unless a socket is at this real path. Returns 0 or an errno.
  int cover_socket(const std::string& path) const;

  // A file that is replaced from outside loses its cover. This descriptor then has POLLPRI.
  int changes() const { return mount_list_.get(); }
  // Lays lost covers again. False if that must be tried again later.
  bool restore();

  // Lets the folder be removed.
  void release_folder();

 private:
  void pin_the_ways();

  std::string folder_;
  std::vector<FileCover> covers_;
  UniqueFd mount_list_;
};

}  // namespace exec_server::client
