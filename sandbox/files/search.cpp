#include "sandbox/files/search.h"

#include <unistd.h>

#include <deque>

namespace exec_server::client {

namespace fs = std::filesystem;

void search_folders(const std::vector<std::string>& folders,
                    const std::function<void(const fs::directory_entry&)>& visit) {
  std::deque<fs::path> ahead(folders.begin(), folders.end());
  for (std::size_t count = 0; count < kMaxSearchedFolders && !ahead.empty();
       ++count, ahead.pop_front()) {
    std::error_code error;
    for (fs::directory_iterator entry(ahead.front(), error), end; entry != end;
         entry.increment(error)) {
      if (entry->is_symlink(error)) continue;
      visit(*entry);
      // These would use the whole search up.
      const fs::path& path = entry->path();
      const bool is_vast =
          path.filename() == "node_modules" || path.parent_path().filename() == ".git";
      if (entry->is_directory(error) && !is_vast) ahead.push_back(path);
    }
  }
}

void unlock_way_to(const fs::path& path) {
  fs::path folder;
  for (const fs::path& name : path) {
    folder /= name;
    std::error_code ignored;
    if (!fs::is_directory(fs::symlink_status(folder, ignored))) return;
    if (::access(folder.c_str(), folder == path ? R_OK | X_OK : X_OK) != 0) {
      fs::permissions(folder, fs::perms::owner_read | fs::perms::owner_exec, fs::perm_options::add,
                      ignored);
    }
  }
}

std::set<fs::path> entries_of(const fs::path& folder) {
  unlock_way_to(folder);
  std::error_code ignored;
  const fs::directory_iterator entries(folder, ignored);
  return {begin(entries), end(entries)};
}

}  // namespace exec_server::client
