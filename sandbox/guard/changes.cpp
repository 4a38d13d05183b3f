#include "sandbox/guard/changes.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <climits>

#include "sandbox/files/beneath.h"
#include "sandbox/git/git_settings.h"
#include "sandbox/system_call.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;
using Role = Snapshot::Role;

std::string shown(const fs::path& path) { return printable(path.native(), PATH_MAX); }

bool is_writable(const Snapshot& snapshot, const fs::path& path) {
  return std::ranges::any_of(snapshot.writable,
                             [&](const fs::path& place) { return lies_in(path, place); });
}

// git runs neither of these.
bool is_inert_hook(const fs::path& path) {
  return path.extension() == ".sample" || was_set_aside(path);
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(folder, ignored))) return {folder};
  std::vector<fs::path> files;
  for (const fs::path& entry : entries_of(folder)) {
    if (!is_inert_hook(entry)) std::ranges::move(files_under(entry), std::back_inserter(files));
  }
  return files;
}

// No program can set this time back. A repository that only now counts as a submodule is no change.
bool is_older(const fs::path& path, std::int64_t time) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 &&
         status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec < time;
}

// What is now at the paths that git looks at. Nothing is followed: a new link is itself the change.
std::map<fs::path, Role> present_git_paths(const Snapshot& before, const GitParts& parts) {
  std::map<fs::path, Role> paths;
  std::set<fs::path> hook_folders = before.hook_folders;
  for (const fs::path& path : parts.settings) {
    paths[path] = Role::git_settings;
  }
  for (const fs::path& path : parts.pointers) {
    if (!parts.sound_links.contains(path)) paths[path] = Role::git;
  }
  hook_folders.insert(parts.hooks.begin(), parts.hooks.end());
  for (const fs::path& folder : hook_folders) {
    for (const fs::path& path : files_under(folder)) {
      paths[path] = Role::git;
    }
  }
  std::erase_if(paths, [&](const auto& one) {
    return !is_writable(before, one.first) || was_set_aside(one.first) ||
           is_older(one.first, before.time);
  });
  return paths;
}

// Nothing if the change is one to leave.
std::optional<FileState> wanted_settings(const fs::path& path, const Snapshot& snapshot,
                                         const FileState& before, const FileState& now,
                                         const Git& git) {
  const bool is_new = before.kind == FileState::Kind::absent;
  if (now.kind != FileState::Kind::file || (!is_new && before.kind != FileState::Kind::file))
    return before;
  const auto old_settings = is_new ? std::nullopt : git.parse_settings(before.content);
  const auto new_settings = git.parse_settings(now.content);
  if (!new_settings || (!is_new && !old_settings)) return before;
  const auto is_inside = [&](const std::string& tree) {
    return is_writable(snapshot, Way(path.parent_path() / tree).real);
  };
  const auto wanted = turned_back(old_settings, *new_settings, is_inside);
  if (!wanted) return std::nullopt;
  // The old text has its comments, so it is better if it says the same.
  if (std::ranges::is_permutation(*wanted, old_settings.value_or(std::vector<GitSetting>())))
    return before;
  return FileState{FileState::Kind::file, is_new ? now.mode : before.mode,
                   format_git_settings(*wanted)};
}

std::optional<FileState> wanted_state(const Snapshot& snapshot, const fs::path& path,
                                      const Snapshot::Item& item, const Git& git) {
  unlock_way_to(path.parent_path());
  // The same text behind a link would pass for the file, and could be changed later.
  const bool is_behind_link = Way(path.parent_path()).real != path.parent_path();
  const FileState now = is_behind_link ? FileState() : FileState::of(path);
  if (now == item.state) return std::nullopt;
  std::error_code ignored;
  if (item.role != Role::ours && !is_behind_link) {
    // A whole repository has gone, or a new one stands where there was none.
    const fs::path folder = path.parent_path().filename() == "hooks"
                                ? path.parent_path().parent_path()
                                : path.parent_path();
    if (!fs::exists(folder, ignored)) return std::nullopt;
    if (item.state.kind == FileState::Kind::absent &&
        fs::is_directory(fs::symlink_status(path, ignored)))
      return std::nullopt;
  }
  return item.role == Role::git_settings ? wanted_settings(path, snapshot, item.state, now, git)
                                         : item.state;
}

void put(const UniqueFd& folder, const fs::path& name, const FileState& state) {
  const std::string step = "put the old one back";
  if (state.kind == FileState::Kind::link) {
    must(::symlinkat(state.content.c_str(), folder.get(), name.c_str()), step);
    return;
  }
  const UniqueFd file(must(
      ::openat(folder.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), step));
  errno = write_all(file.get(), state.content);
  must(errno == 0 ? ::fchmod(file.get(), state.mode) : -1, step);
}

std::string undo(const Change& change) {
  const auto& [path, wanted, is_new] = change;
  if (wanted.kind == FileState::Kind::other)
    return shown(path) + " has changed, and was too large to keep";
  const UniqueFd folder = make_folders("/", path.parent_path());
  // A command may have locked the folder against us.
  if (std::error_code ignored; ::access(path_of(folder).c_str(), W_OK | X_OK) != 0) {
    fs::permissions(path_of(folder), fs::perms::owner_all, fs::perm_options::add, ignored);
  }
  const bool is_gone = FileState::of(path).kind == FileState::Kind::absent;
  const std::string copy =
      is_gone ? "" : shown(path.parent_path() / set_aside(folder, path.filename()));
  if (wanted.kind == FileState::Kind::absent)
    return fmt::format("{} is new, and has been moved to {}", shown(path), copy);
  put(folder, path.filename(), wanted);
  if (is_new)
    return fmt::format(
        "{} is new, and has lost the settings that git does not write by itself. The whole file is "
        "{}",
        shown(path), copy);
  return is_gone ? shown(path) + " was removed, and is back"
                 : fmt::format("{} was changed, and is back as it was. The changed file is {}",
                               shown(path), copy);
}

}  // namespace

void watch_file(Snapshot& snapshot, const fs::path& path, Role role) {
  const Way way(path);
  const auto add = [&](const fs::path& step, Role its_role) {
    if (is_writable(snapshot, step))
      snapshot.items.emplace(step, Snapshot::Item{its_role, FileState::of(step)});
  };
  for (const fs::path& link : way.links) {
    add(link, role == Role::ours ? role : Role::git);
  }
  if (std::error_code ignored; !fs::is_directory(way.real, ignored)) add(way.real, role);
}

void watch_hooks(Snapshot& snapshot, const fs::path& folder) {
  watch_file(snapshot, folder, Role::git);
  const fs::path real = Way(folder).real;
  if (is_writable(snapshot, real)) snapshot.hook_folders.insert(real);
  // Even a folder elsewhere may hold a link into the project.
  for (const fs::path& file : files_under(real)) {
    watch_file(snapshot, file, Role::git);
  }
}

void watch_git(Snapshot& snapshot, const GitParts& parts) {
  for (const fs::path& path : parts.settings) {
    watch_file(snapshot, path, Role::git_settings);
  }
  for (const fs::path& path : parts.pointers) {
    watch_file(snapshot, path, Role::git);
  }
  for (const fs::path& folder : parts.hooks) {
    watch_hooks(snapshot, folder);
  }
}

std::vector<Change> find_changes(const Snapshot& before, const Git& git) {
  std::map<fs::path, Snapshot::Item> items = before.items;
  const GitParts parts(before.trees, git);
  // A submodule has been checked out. The folder that its link names is checked like any other.
  std::erase_if(items, [&](const auto& one) {
    return one.second.state.kind == FileState::Kind::absent &&
           parts.sound_links.contains(one.first);
  });
  for (const auto& [path, role] : present_git_paths(before, parts)) {
    items.emplace(path, Snapshot::Item{role});
  }
  std::vector<Change> changes;
  for (const auto& [path, item] : items) {
    if (auto wanted = wanted_state(before, path, item, git)) {
      changes.push_back({path, std::move(*wanted), item.state.kind == FileState::Kind::absent});
    }
  }
  return changes;
}

std::vector<std::string> undo_changes(const Snapshot& before, const Git& git) {
  std::vector<std::string> lines;
  std::set<fs::path> tried;
  // One change can hide another, as a `commondir` hides the real index.
  for (bool has_more = true; std::exchange(has_more, false);) {
    for (const Change& change : find_changes(before, git)) {
      if (!tried.insert(change.path).second) continue;
      has_more = true;
      try {
        lines.push_back(undo(change));
      } catch (const ConfigError& error) {
        lines.push_back(
            fmt::format("{} has changed, and is still so: {}", shown(change.path), error.what()));
      }
    }
  }
  return lines;
}

}  // namespace exec_server::client
