#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/clock.h"
#include "support/result.h"

namespace exec_server {

// Where a secret's value comes from.
struct SecretSource {
  enum class Kind : std::uint8_t { variable, file, command };

  // Blocks. A command is given up once `stop_fd` is readable. No error quotes the value.
  Result<std::string> fetch(int stop_fd = -1) const;
  std::string path() const;  // of the file

  Kind kind = Kind::variable;
  std::string name;    // of the variable, or of the file as the policy spells it
  std::string folder;  // where a file is looked for, and where a command runs
  std::vector<std::string> command;
  std::string program;  // absolute; where the command's first word was when the policy was loaded
  Duration refresh{};   // how long a value is kept
  Duration timeout{};   // for a command
  std::string written_at;  // FILE:LINE
};

}  // namespace exec_server
