#pragma once

#include <string>
#include <vector>

#include "http_runner/policy/file/toml_block.h"

namespace exec_server::policy {

// What [sandbox] tables, and the flags of the same names, say to `run`. A server takes no notice.
struct SandboxTable {
  // Adds a table of a policy file. Its paths become absolute.
  void add(const TomlBlock& table);
  void add(const SandboxTable& other);

  std::vector<std::string> read;
  std::vector<std::string> write;
  std::vector<std::string> socket;
  std::vector<std::string> hide;
  std::vector<std::string> env;
  std::vector<std::string> settings;  // files that are shown without their tokens
  std::vector<std::string> homes;     // names for a home apart from the project's usual one
};

// Expands a leading `~`, `$NAME` or `${NAME}`. Empty if that variable is not set.
std::string expand_path(std::string_view text);

}  // namespace exec_server::policy
