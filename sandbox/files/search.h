#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace exec_server::client {

// Calls `visit` with what lies in `folders`, from the top down. It follows no link, and ends after
// kMaxSearchedFolders, so that a large project does not hold up the start.
constexpr std::size_t kMaxSearchedFolders = 1000;
void search_folders(const std::vector<std::string>& folders,
                    const std::function<void(const std::filesystem::directory_entry&)>& visit);

// A command may have taken our right to enter a folder away. These take it back.
void unlock_way_to(const std::filesystem::path& path);
std::set<std::filesystem::path> entries_of(const std::filesystem::path& folder);

}  // namespace exec_server::client
