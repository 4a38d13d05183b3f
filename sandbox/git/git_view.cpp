#include "sandbox/git/git_view.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <fstream>

#include "sandbox/files/beneath.h"
#include "sandbox/git/git_settings.h"
#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHiddenFilter = "exec-server-hidden";

// One that matches this path alone, in both .gitignore and .gitattributes.
std::string pattern_for(const std::string& path) {
  std::string pattern = "/";
  for (const char c : path) {
    if (c == '\n')
      throw ConfigError(
          fmt::format("cannot hide {} from git: its name has a line break", printable(path)));
    if (c == '*' || c == '?' || c == '[' || c == '\\') pattern += '\\';
    pattern += c == ' ' || c == '\t' ? "[[:space:]]" : std::string(1, c);
  }
  return pattern;
}

// git would take a tracked file that is missing for one that was deleted.
std::string stand_in_for(const std::string& hidden, const std::vector<TrackedFile>& tracked,
                         const RunFolder& folder) {
  std::string stand_in;
  for (const auto& [path, mode] : tracked) {
    if (!lies_in(path, hidden)) continue;
    if (!mode.starts_with("100")) {
      throw ConfigError(fmt::format(
          "cannot hide {}: git tracks the link or submodule {} there, and would commit its removal",
          printable(hidden), printable(path)));
    }
    if (stand_in.empty()) stand_in = folder.new_path();
    const fs::path file = stand_in + path.substr(hidden.size());
    fs::create_directories(file.parent_path());
    std::ofstream{file}.flush();
    fs::permissions(file, mode.ends_with("755") ? fs::perms(0755) : fs::perms(0644));
  }
  return stand_in;
}

FileCover with_more_lines(const fs::path& file, const std::string& lines, const RunFolder& folder) {
  const UniqueFd info = make_folders("/", file.parent_path());
  ::mknodat(info.get(), file.filename().c_str(), S_IFREG | 0644, 0);
  const UniqueFd present = open_without_links(file);
  const auto text = present && fs::is_regular_file(path_of(present))
                        ? read_file(path_of(present), 16 * kMiB)
                        : exec_server::Error{printable(file.native()) + " is not a plain file"};
  if (!text) throw ConfigError("cannot hide files from git: " + text.error().message);
  return {file, folder.write_private(*text + '\n' + lines)};
}

}  // namespace

void offer_git_settings(const std::vector<GitSetting>& settings, FileView& view) {
  std::map<std::string, std::vector<GitSetting>> by_scope;
  for (const GitSetting& setting : settings) {
    if (setting.scope != "global" && setting.scope != "system") continue;
    // The listing has what the includes hold.
    if (!is_include(setting)) by_scope[setting.scope].push_back(setting);
    if (setting.key == "core.excludesfile" || setting.key == "core.attributesfile" ||
        setting.key == "core.hookspath" || setting.key == "commit.template") {
      view.offer(named_path(setting, {}));
    }
  }
  for (const auto& [scope, own] : by_scope) {
    const std::string text = format_git_settings(for_sandbox(own));
    const std::string chosen = environment_variable("GIT_CONFIG_" + to_upper(scope));
    if (chosen.starts_with('/')) {
      view.stand_in(chosen, text);
    } else if (scope == "global") {
      view.stand_in(view.home() / ".gitconfig", text);
    } else {
      view.stand_in(std::ranges::find(settings, scope, &GitSetting::scope)->file, text);
    }
  }
}

std::vector<GitSetting> own_settings(const Repository& repository,
                                     const std::vector<GitSetting>& settings) {
  std::vector<GitSetting> own;
  std::ranges::copy_if(settings, std::back_inserter(own), [&](const GitSetting& setting) {
    return setting.file == repository.common / "config";
  });
  return own;
}

std::vector<GitSetting> unsaved_settings(const Repository& repository,
                                         const std::vector<GitSetting>& settings) {
  std::vector<GitSetting> own = own_settings(repository, settings);
  if (own.empty()) return own;
  // No upstream can be saved, so a push must not need one, and a new branch must not ask for one.
  const auto push = std::find_if(settings.rbegin(), settings.rend(), [](const GitSetting& setting) {
    return setting.key == "push.default";
  });
  if (push == settings.rend() || push->value == "simple")
    own.push_back({"push.default", "current"});
  own.insert(own.end(), {{"push.autosetupremote", "false"}, {"branch.autosetupmerge", "false"}});
  return for_sandbox(std::move(own));
}

std::vector<FileCover> keep_out_of_commits(const Repository& repository, const Git& git,
                                           const RunFolder& folder, std::vector<FileCover>& hiding,
                                           std::vector<GitSetting>& settings) {
  std::string excludes, attributes;
  std::vector<TrackedFile> tracked;
  for (FileCover& cover : hiding) {
    const fs::path real = Way(cover.target).real;
    if (!lies_in(real, repository.tree) || lies_in(real, repository.tree / ".git")) continue;
    if (excludes.empty()) tracked = git.tracked_files(repository);
    const std::string path = real.lexically_relative(repository.tree);
    excludes += pattern_for(path) + '\n';
    attributes +=
        fmt::format("{0} filter={1}\n{0}/** filter={1}\n", pattern_for(path), kHiddenFilter);
    if (std::string stand_in = stand_in_for(path, tracked, folder); !stand_in.empty())
      cover.source = std::move(stand_in);
  }
  if (excludes.empty()) return {};
  // Whatever such a file looks like, git then reads what it has for it already, or fails.
  settings.insert(settings.end(),
                  {{fmt::format("filter.{}.clean", kHiddenFilter), "git cat-file blob :0:%f"},
                   {fmt::format("filter.{}.smudge", kHiddenFilter), "cat"},
                   {fmt::format("filter.{}.required", kHiddenFilter), "true"}});
  return {with_more_lines(repository.common / "info/exclude", excludes, folder),
          with_more_lines(repository.common / "info/attributes", attributes, folder)};
}

}  // namespace exec_server::client
