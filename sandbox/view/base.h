#pragma once

#include "sandbox/view/file_view.h"

namespace exec_server::client {

// The system's folders, and the sandbox's own /tmp, /run, /dev and /proc.
void lay_out_system(FileView& view);

// What only root can read near the top of /etc and /opt. Empty for any other caller.
std::vector<std::string> roots_private_files();

// The sandbox's own home, and its own folders where variables name some elsewhere. `name` tells
// the project's homes apart.
void lay_out_home(FileView& view, const std::filesystem::path& project, const std::string& name);

}  // namespace exec_server::client
