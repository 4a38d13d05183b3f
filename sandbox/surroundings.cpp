#include "sandbox/surroundings.h"

#include <fmt/core.h>

#include "http_runner/credentials/evidence.h"
#include "presets/view_lists.h"
#include "sandbox/files/system_files.h"
#include "sandbox/git/git_settings.h"
#include "sandbox/git/git_view.h"
#include "sandbox/view/base.h"
#include "sandbox/view/browser_trust.h"
#include "sandbox/view/codex.h"
#include "sandbox/view/host_sockets.h"
#include "sandbox/view/programs.h"
#include "sandbox/view/state.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

Snapshot begin_snapshot(const FilePlan& plan, const Git& git) {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);  // the one that files get
  Snapshot snapshot{plan.project, now.tv_sec * 1'000'000'000 + now.tv_nsec};
  for (const std::string& path : plan.grants.write) {
    snapshot.writable.insert(Way(path).real);
  }
  if (!plan.project.empty()) snapshot.writable.insert(plan.project);
  if (plan.is_confined) snapshot.trees = trees_under(snapshot.writable);
  if (plan.project.empty()) return snapshot;
  snapshot.trees.insert(plan.project);
  if (const auto repository = repository_at(plan.project, plan.project, git))
    snapshot.writable.insert(repository->common);
  return snapshot;
}

std::vector<std::string> opened_places(const FilePlan& plan, const std::set<fs::path>& writable) {
  std::vector<std::string> places(writable.begin(), writable.end());
  for (const std::string& path : plan.grants.read) {
    places.push_back(Way(path).real);
  }
  return places;
}

// A login may have been made without this run's $XDG_STATE_HOME.
std::set<fs::path> login_folders() {
  return {Way(logins_folder()).real, Way(real_home() / ".local/state/exec-server/logins").real};
}

// A cover on a folder does not hide what is opened inside it.
void refuse_if_among_logins(const fs::path& real) {
  for (const fs::path& folder : login_folders()) {
    if (lies_in(real, folder))
      throw ConfigError(fmt::format("{} holds your logins, which no command may see",
                                    printable(folder.native())));
  }
}

std::string home_name(const policy::SandboxTable& grants) {
  std::string name = "home";
  for (const std::string& one : std::set(grants.homes.begin(), grants.homes.end())) {
    name += '+' + one;
  }
  return name;
}

}  // namespace

Surroundings::Surroundings(const FilePlan& plan, const RunFolder& folder,
                           VariableChanges& variables)
    : plan_(plan),
      folder_(folder),
      git_(plan.places),
      snapshot_(begin_snapshot(plan, git_)),
      git_parts_(snapshot_.trees, git_),
      view_(folder, plan.places, opened_places(plan, snapshot_.writable)) {
  refuse_if_among_logins(fs::current_path());
  if (plan.is_confined) lay_out(variables);
  for (const FileCover& cover : system_file_covers(folder)) {
    // A folder among them lies in /etc, which is shown anyway.
    const bool needs_place = plan.is_confined && !fs::is_directory(cover.source);
    view_.covers.push_back({needs_place
                                ? view_.layout.add_real(Layout::Kind::file, cover.target).native()
                                : cover.target,
                            cover.source});
  }
  hide_files();
  guard_git();

  const GuardedFiles& guarded = plan.guarded;
  for (const std::string& file : existing_files(guarded.kept)) {
    watch_file(snapshot_, file, Snapshot::Role::ours);
    read_only_.insert(file);
  }
  const std::vector<std::string> logs = existing_files(guarded.logs);
  read_only_.insert(logs.begin(), logs.end());
  guard_.emplace(snapshot_);
  guard_->watch_in_place(logs, FileGuard::IfLost::save);
  for (const FileCover& cover : hiding_) {
    guard_->watch_in_place({cover.target}, FileGuard::IfLost::report);
  }
}

void Surroundings::lay_out(VariableChanges& variables) {
  lay_out_system(view_);
  lay_out_home(view_, plan_.project, home_name(plan_.grants));
  if (!lies_in(Way(environment_variable("HOME")).real, view_.home()) ||
      environment_variable("HOME").empty()) {
    variables["HOME"] = view_.home();
  }
  open_grants();
  offer_programs(plan_.program, view_);
  for (const auto& files : {presets::view_list("settings"), plan_.grants.settings}) {
    for (const std::string& file : files) {
      view_.offer_settings(file);
    }
  }
  make_browsers_trust(view_, variables);
  if (is_listed(plan_.grants.homes, "codex")) {
    std::set<fs::path> roots{plan_.project.empty() ? fs::current_path() : plan_.project};
    if (const Repository* own = git_parts_.at(plan_.project))
      roots.insert(own->common.parent_path());
    const auto has_placeholder = [&](const char* name) {
      return variables.contains(name) && variables[name] == kPlaceholder;
    };
    prepare_for_codex(roots, has_placeholder("OPENAI_API_KEY") || has_placeholder("CODEX_API_KEY"),
                      view_);
  }

  const fs::path current = fs::current_path();
  view_.layout.add(Layout::Kind::folder, current);
  if (plan_.project.empty() && !view_.is_opened(current)) {
    view_.notes.push_back(fmt::format(
        "{} is or holds a home, or is one of its dot-folders or a folder of the system, so the "
        "command has no project. To let it write here, add --write .",
        printable(current.native())));
  }
}

void Surroundings::open_grants() {
  const auto open = [&](Layout::Kind kind, const fs::path& path) {
    const Way way(path);
    if (plan_.places.leads_astray(way)) {
      throw ConfigError(
          fmt::format("cannot open {}: it leads to {} through a link that a sandbox could have "
                      "made. If you mean that, name it",
                      printable(path.native()), printable(way.real.native())));
    }
    refuse_if_among_logins(way.real);
    if (!is_there(way.real)) return;
    if (kind == Layout::Kind::write && way.real == "/proc")
      return view_.layout.add(Layout::Kind::open_processes, "/proc");
    view_.layout.add_real(kind, path);
  };
  // The order settles a path that is named twice.
  for (const fs::path& place : snapshot_.writable) {
    open(Layout::Kind::write, place);
  }
  for (const auto& paths : {plan_.grants.socket, plan_.grants.read}) {
    for (const std::string& path : paths) {
      open(Layout::Kind::read, path);
    }
  }
  for (const std::string& path : plan_.grants.write) {
    open(Layout::Kind::write, path);
  }
}

void Surroundings::hide_files() {
  GuardedFiles files = plan_.guarded;
  files.hidden.insert(files.hidden.end(), plan_.grants.hide.begin(), plan_.grants.hide.end());
  if (!plan_.is_confined) make_logins_folder();  // only what exists can be covered
  for (const fs::path& logins : login_folders()) {
    if (!plan_.is_confined || !lies_in(logins, state_root())) files.hidden.push_back(logins);
  }
  if (plan_.is_confined) {
    files.hidden.push_back(state_root());
    for (const auto& paths : {presets::view_list("hidden"), roots_private_files()}) {
      std::ranges::copy_if(paths, std::back_inserter(files.hidden), [&](const std::string& path) {
        return !view_.is_opened(path) && !lies_in(fs::current_path(), path) &&
               !lies_in(view_.home(), path);
      });
    }
  }
  // A copy without tokens is not what someone who hides the file has asked for.
  std::erase_if(view_.covers, [&](const FileCover& cover) {
    return std::ranges::any_of(files.hidden, [&](const std::string& path) {
      return lies_in(Way(cover.target).real, Way(path).real);
    });
  });
  for (std::vector<std::string>* paths : {&files.hidden, &files.secrets}) {
    std::erase_if(*paths,
                  [&](const std::string& path) { return !is_there(path) || !is_seen(path); });
  }
  for (const std::string& path : secrets_in_shared_folders(files.secrets)) {
    view_.notes.push_back(
        fmt::format("if {} is replaced while the command runs, the command can read the new "
                    "file. To prevent that, keep it in a folder that holds only secrets",
                    path));
  }
  hiding_ = hiding_covers(files, folder_);
  if (!plan_.is_confined) return;
  for (FileCover& cover : hiding_) {
    cover.target = Way(cover.target).real;
  }
}

void Surroundings::guard_git() {
  if (plan_.is_confined && git_parts_.at(plan_.project) == nullptr)
    offer_git_settings(git_.settings(nullptr), view_);
  for (const Repository& repository : git_parts_.repositories) {
    if (!is_seen(repository.common)) continue;
    const std::vector<GitSetting> settings = git_.settings(&repository);
    if (plan_.is_confined && repository.tree == plan_.project) offer_git_settings(settings, view_);
    if (plan_.is_confined) guard_repository(repository, settings);
    stand_in_for_settings(repository, settings);
  }
  if (!plan_.is_confined) return snapshot_.trees.clear();
  watch_git(snapshot_, git_parts_);
  clean_other_settings();
  std::set<fs::path> guarded = snapshot_.hook_folders;
  for (const auto& [path, item] : snapshot_.items) {
    if (item.state.kind != FileState::Kind::absent) guarded.insert(path);
  }
  for (const fs::path& path : guarded) {
    const auto holds_it = [&](const fs::path& folder) {
      return folder != path && lies_in(path, folder);
    };
    const bool is_in_linked_tree =
        path.filename() == ".git" && path.parent_path() != plan_.project &&
        std::ranges::any_of(git_parts_.linked, [&](const fs::path& folder) {
          return linked_tree(folder) == path.parent_path();
        });
    // `git worktree remove` must be able to take that file away.
    if (std::ranges::none_of(snapshot_.hook_folders, holds_it) && !is_in_linked_tree)
      read_only_.insert(path);
  }
  for (const fs::path& folder : git_parts_.linked) {
    watch_file(snapshot_, folder / "commondir", Snapshot::Role::git);
    // git would prune the state of a work tree that it cannot see.
    const fs::path tree = linked_tree(folder);
    if (tree == plan_.project) read_only_.insert(folder / "commondir");
    if (!view_.is_opened(tree) && is_there(tree)) read_only_.insert(folder);
  }
}

void Surroundings::guard_repository(const Repository& repository,
                                    const std::vector<GitSetting>& settings) {
  std::error_code ignored;
  fs::create_directory(repository.common / "hooks", ignored);  // only what exists can be covered
  for (const GitSetting& setting : settings) {
    watch_file(snapshot_, setting.file, Snapshot::Role::git_settings);
    if (setting.value.value_or("").empty()) continue;
    if (is_include(setting))
      watch_file(snapshot_, named_path(setting, setting.file.parent_path()),
                 Snapshot::Role::git_settings);
    if (setting.key == "core.hookspath") guard_hooks(named_path(setting, repository.tree));
    if (!is_command(setting)) continue;
    for (const std::string_view word : split_list(*setting.value, ' ')) {
      const fs::path file = repository.tree / word.substr(word.starts_with('!') ? 1 : 0);
      if (fs::is_regular_file(file, ignored)) watch_file(snapshot_, file, Snapshot::Role::git);
    }
  }
}

void Surroundings::guard_hooks(const fs::path& folder) {
  watch_hooks(snapshot_, folder);
  // husky has the real hooks above the folder `_`, which it writes again at each `npm install`.
  const fs::path real = Way(folder).real;
  const fs::path husky = real.filename() == "_" ? real.parent_path() : real;
  std::error_code error;
  if (husky.filename() != ".husky" || !fs::is_directory(fs::symlink_status(husky / "_", error)) ||
      !view_.is_opened(husky))
    return;
  watch_hooks(snapshot_, husky);
  const std::string copy = folder_.new_path();
  fs::copy(husky / "_", copy, fs::copy_options::recursive | fs::copy_options::copy_symlinks, error);
  if (!error) view_.layout.add(Layout::Kind::own, husky / "_", copy);
}

// Besides each repository's main file.
void Surroundings::clean_other_settings() {
  for (const auto& [path, item] : snapshot_.items) {
    const std::string& text = item.state.content;
    if (item.role != Snapshot::Role::git_settings ||
        (without_credentials(text, "") == text &&
         to_lower(text).find("extraheader") == std::string::npos))
      continue;
    if (const auto settings = git_.parse_settings(text)) {
      view_.covers.push_back(
          {path, folder_.write_private(format_git_settings(for_sandbox(*settings)))});
    }
  }
}

void Surroundings::stand_in_for_settings(const Repository& repository,
                                         const std::vector<GitSetting>& settings) {
  std::vector<GitSetting> own = plan_.is_confined ? unsaved_settings(repository, settings)
                                                  : own_settings(repository, settings);
  if (own.empty()) return;
  const std::vector<FileCover> more = keep_out_of_commits(repository, git_, folder_, hiding_, own);
  view_.covers.insert(view_.covers.end(), more.begin(), more.end());
  if (plan_.is_confined || !more.empty()) {
    view_.covers.push_back(
        {repository.common / "config", folder_.write_private(format_git_settings(own))});
  }
}

bool Surroundings::is_seen(const std::string& path) const {
  return !plan_.is_confined || view_.layout.shows(Way(path).real);
}

std::vector<ViewEntry> Surroundings::view() const {
  return plan_.is_confined ? view_.layout.entries() : std::vector<ViewEntry>();
}

std::vector<FileCover> Surroundings::covers() const {
  // Two covers on one file would each be laid over the other without end.
  std::vector<FileCover> all;
  std::set<std::string> targets;
  for (const auto& list : {hiding_, view_.covers}) {
    std::ranges::copy_if(list, std::back_inserter(all), [&](const FileCover& cover) {
      return targets.insert(cover.target).second;
    });
  }
  // Last, so that a file that is both kept and hidden stays hidden when covers are laid again.
  for (const std::string& path : read_only_) {
    if (!targets.contains(path) && is_seen(path)) all.push_back({path, path});
  }
  return all;
}

std::vector<std::string> Surroundings::sockets_to_cover(bool searches_folders) const {
  if (!plan_.is_confined) return {};
  std::set<std::string> found = listed_sockets();
  if (searches_folders) found.merge(sockets_under(opened_places(plan_, snapshot_.writable)));
  std::vector<std::string> sockets;
  std::ranges::copy_if(found, std::back_inserter(sockets), [&](const std::string& path) {
    return view_.layout.shows(path) &&
           std::ranges::none_of(plan_.grants.socket, [&](const std::string& open) {
             return lies_in(path, Way(open).real);
           });
  });
  return sockets;
}

}  // namespace exec_server::client
