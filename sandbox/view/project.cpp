#include "sandbox/view/project.h"

#include <algorithm>

#include "presets/view_lists.h"
#include "support/paths.h"
#include "support/process.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

bool lies_below_listed(const fs::path& folder, std::string_view list) {
  return std::ranges::any_of(presets::view_list(list), [&](const fs::path& tree) {
    return folder != tree && lies_in(folder, tree);
  });
}

bool is_on_list(const fs::path& folder, std::string_view list) {
  return std::ranges::count(presets::view_list(list), folder.native()) > 0;
}

bool is_private_part_of(const fs::path& folder, const fs::path& home) {
  return lies_in(home, folder) ||
         (lies_in(folder, home) && folder.lexically_relative(home).native().starts_with('.'));
}

}  // namespace

bool can_be_project(const fs::path& folder, const fs::path& home) {
  // Under sudo, HOME may be one user's and the folder another's.
  std::vector<fs::path> homes{home, "/root"};
  if (const std::string own = account_home_folder(); own.size() > 1) homes.push_back(Way(own).real);
  if (folder != "/home" && lies_in(folder, "/home")) {
    homes.push_back("/home" / *folder.lexically_relative("/home").begin());
  }
  const auto is_private = [&](const fs::path& one) { return is_private_part_of(folder, one); };
  if (std::ranges::any_of(homes, is_private) || is_on_list(folder, "system_folders")) return false;
  if (lies_in(folder, home) || lies_below_listed(folder, "project_trees")) return true;
  return !is_on_list(folder, "system_trees") && !lies_below_listed(folder, "system_trees");
}

fs::path project_around(const fs::path& folder, const fs::path& home) {
  for (fs::path tree = folder; can_be_project(tree, home); tree = tree.parent_path()) {
    std::error_code ignored;
    if (fs::exists(tree / ".git/HEAD", ignored) || fs::is_regular_file(tree / ".git", ignored))
      return tree;
  }
  return can_be_project(folder, home) ? folder : fs::path();
}

}  // namespace exec_server::client
