#include "presets/built_in.h"

#include <array>

namespace exec_server::presets {

std::span<const BuiltInFile> built_in_files() {
  static constexpr auto kFiles = std::to_array<BuiltInFile>({
#include "built_in_files.inc"
  });
  return kFiles;
}

}  // namespace exec_server::presets
