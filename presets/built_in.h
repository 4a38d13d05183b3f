#pragma once

#include <span>
#include <string_view>

namespace exec_server::presets {

// A TOML file of this folder.
struct BuiltInFile {
  std::string_view path;
  std::string_view text;
};

std::span<const BuiltInFile> built_in_files();

}  // namespace exec_server::presets
