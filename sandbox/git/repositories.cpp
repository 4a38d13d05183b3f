#include "sandbox/git/repositories.h"

#include "support/file.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSubmoduleMode = "160000";

std::string text_at(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return "";  // a pipe would block
  const auto text = read_file(file, 16 * kMiB);
  return text ? std::string(trim(*text)) : "";
}

bool is_real_folder(const fs::path& path) {
  unlock_way_to(path);
  std::error_code ignored;
  return fs::is_directory(fs::symlink_status(path, ignored));
}

bool names_as_its_tree(const fs::path& folder, const fs::path& tree, const Git& git) {
  const auto settings = git.parse_settings(text_at(folder / "config"));
  return settings && std::ranges::any_of(*settings, [&](const GitSetting& setting) {
           return setting.key == "core.worktree" &&
                  Way(folder / setting.value.value_or("")).real == tree;
         });
}

}  // namespace

std::optional<Repository> repository_at(const fs::path& tree, const fs::path& project,
                                        const Git& git) {
  const fs::path entry = tree / ".git";
  const std::string link = text_at(entry);
  const fs::path folder = Way(link.starts_with("gitdir: ") ? tree / link.substr(8) : entry).real;
  if (!is_real_folder(folder)) return std::nullopt;
  // We go by the folder's place, and not by its `commondir`, which could name any repository.
  if (folder.parent_path().filename() == "worktrees" && linked_tree(folder) == tree) {
    return Repository{tree, folder, folder.parent_path().parent_path()};
  }
  if (lies_in(folder, project) || names_as_its_tree(folder, tree, git))
    return Repository{tree, folder, folder};
  return std::nullopt;
}

std::set<fs::path> trees_under(const std::set<fs::path>& folders) {
  std::set<fs::path> trees;
  search_folders({folders.begin(), folders.end()}, [&](const fs::path& entry) {
    if (entry.filename() == ".git") trees.insert(entry.parent_path());
  });
  return trees;
}

GitParts::GitParts(const std::set<fs::path>& trees, const Git& git) {
  for (const fs::path& tree : trees) {
    add_tree(tree, tree, git);
  }
}

const Repository* GitParts::at(const fs::path& tree) const {
  const auto found = std::ranges::find(repositories, tree, &Repository::tree);
  return found != repositories.end() ? &*found : nullptr;
}

void GitParts::add_tree(const fs::path& tree, const fs::path& project, const Git& git) {
  if (at(tree) != nullptr) return;
  if (!is_real_folder(tree / ".git")) pointers.insert(tree / ".git");
  const auto repository = repository_at(tree, project, git);
  if (!repository) return;
  repositories.push_back(*repository);
  if (!text_at(tree / ".git").empty() && Way(tree / ".git").links.empty())
    sound_links.insert(tree / ".git");
  add_git_folder(repository->common);
  for (const TrackedFile& file : git.tracked_files(*repository)) {
    if (file.mode != kSubmoduleMode) continue;
    // `git status` enters each of these, whether .gitmodules names it or not.
    unlock_way_to(tree / file.path);
    const fs::path inner = Way(tree / file.path).real;
    if (inner != tree && lies_in(inner, tree)) add_tree(inner, project, git);
  }
}

void GitParts::add_git_folder(const fs::path& folder) {
  if (!seen_.insert(folder).second) return;
  settings.insert({folder / "config", folder / "config.worktree"});
  pointers.insert(folder / "commondir");
  hooks.insert(folder / "hooks");
  add_modules(folder / "modules");
  if (!is_real_folder(folder / "worktrees")) {
    pointers.insert(folder / "worktrees");
    return;
  }
  for (const fs::path& one : entries_of(folder / "worktrees")) {
    if (!is_real_folder(one)) {
      pointers.insert(one);
      continue;
    }
    linked.insert(one);
    settings.insert(one / "config.worktree");
    if (text_at(one / "commondir") != "../..") pointers.insert(one / "commondir");
    add_modules(one / "modules");
  }
}

// A submodule's name may have slashes.
void GitParts::add_modules(const fs::path& folder) {
  std::error_code ignored;
  if (fs::is_symlink(folder, ignored)) pointers.insert(folder);
  if (!is_real_folder(folder)) return;
  if (fs::exists(folder / "HEAD", ignored)) return add_git_folder(folder);
  for (const fs::path& inner : entries_of(folder)) {
    add_modules(inner);
  }
}

fs::path linked_tree(const fs::path& folder) {
  const std::string back = text_at(folder / "gitdir");
  return back.empty() ? fs::path() : Way((folder / back).parent_path()).real;
}

}  // namespace exec_server::client
