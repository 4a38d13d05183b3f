#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/clock.h"
#include "support/result.h"
#include "support/units.h"

namespace exec_server {

// Another program, which we run for what it prints. It has no shell, input or terminal, and its
// standard error is dropped.
struct Command {
  // Blocks. At the time limit, or once `stop_fd` is readable, the program and its children are
  // killed. An error completes "the command ...".
  Result<std::string> output(int stop_fd = -1) const;

  std::vector<std::string> words;                       // the first is the program's path
  std::string folder;                                   // empty for ours
  std::optional<std::vector<std::string>> environment;  // nothing for ours
  Duration timeout = std::chrono::seconds(30);
  std::size_t max_output = kMiB;
};

}  // namespace exec_server
