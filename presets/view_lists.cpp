#include "presets/view_lists.h"

#include <algorithm>

#include "http_runner/policy/file/sandbox_table.h"
#include "presets/built_in.h"

namespace exec_server::presets {

std::vector<std::string> view_list(std::string_view name) {
  static const policy::TomlBlock kLists = policy::TomlBlock::parse(
      std::ranges::find(built_in_files(), "view.toml", &BuiltInFile::path)->text, "view.toml");
  std::vector<std::string> items = kLists.list<std::string>(
      name, [](std::string_view item) -> Result<std::string> { return policy::expand_path(item); });
  std::erase(items, "");
  return items;
}

}  // namespace exec_server::presets
