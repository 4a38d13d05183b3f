#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "http_runner/policy/options.h"

namespace exec_server::policy {

// What a sandbox must know of a policy.
struct Outline {
  // A variable in which a tool would look for a secret, and what the tool should find there.
  struct Placeholder {
    std::string variable;
    std::string text;
  };

  std::vector<Placeholder> placeholders;
  std::vector<std::string> secret_files;  // absolute
  // The files that secrets' commands name, as the program or an argument; absolute. Whoever can
  // change them runs code as the server.
  std::vector<std::string> programs;
  std::vector<std::uint16_t> ports;  // that allow rules name, for any client
  std::string text;                  // the file as it was read, since a pipe cannot be read twice
};

// Reads the policy, but fetches no secret and runs no command. Throws ConfigError.
Outline outline_of(const PolicyOptions& options);

}  // namespace exec_server::policy
