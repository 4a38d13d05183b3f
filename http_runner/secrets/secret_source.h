#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/command.h"

namespace exec_server {

// Where a secret's value comes from.
struct SecretSource {
  enum class Kind : std::uint8_t { variable, file, command, none };

  // Blocks. A command is given up once `stop_fd` is readable. No error quotes the value.
  Result<std::string> fetch(int stop_fd = -1) const;
  Result<std::string> output(int stop_fd) const;  // all that the command prints
  std::string path() const;                       // of the file

  Kind kind = Kind::variable;
  std::string name;    // of the variable, or of the file as the policy spells it
  std::string folder;  // where a file is looked for, and where a command runs
  std::vector<std::string> command;
  Duration refresh{};      // how long a value is kept
  Duration timeout{};      // for a command
  std::string written_at;  // FILE:LINE

  std::optional<std::string> fixed_value;  // of a client secret that may be read only once

  // From prepare_command(). It has no words if the program was not found.
  Command run;
  std::shared_ptr<const std::string> copies;  // a folder, which goes with its last owner
};

}  // namespace exec_server
