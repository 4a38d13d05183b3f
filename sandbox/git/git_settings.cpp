#include "sandbox/git/git_settings.h"

#include <array>

#include "http_runner/credentials/evidence.h"
#include "sandbox/environment.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

constexpr auto kSettingsOfANewRepository = std::to_array<std::string_view>(
    {"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates",
     "core.ignorecase", "core.symlinks", "core.precomposeunicode", "extensions.objectformat",
     "extensions.refstorage", "extensions.partialclone", "extensions.worktreeconfig",
     "core.sparsecheckout", "core.sparsecheckoutcone", "lfs.repositoryformatversion", "user.name",
     "user.email"});

bool is_left_alone(const GitSetting& setting) {
  const std::string_view name = setting.name();
  return setting.section() == "branch" ||
         (setting.section() == "remote" && (name == "url" || name == "pushurl" || name == "fetch"));
}

// These would lead git past the door, or to ssh.
bool leads_elsewhere(const GitSetting& setting) {
  const bool leaves_https = setting.name().ends_with("insteadof") &&
                            setting.value.value_or("").starts_with("https://") &&
                            !setting.key.starts_with("url.http");
  return setting.name() == "proxy" || leaves_https;
}

}  // namespace

std::vector<GitSetting> for_sandbox(std::vector<GitSetting> settings) {
  std::erase_if(settings, [](const GitSetting& setting) {
    return setting.section() == "credential" || setting.name() == "extraheader" ||
           setting.name() == "gpgsign" || leads_elsewhere(setting) ||
           is_named_credential(setting.name(), setting.value.value_or(""));
  });
  for (GitSetting& setting : settings) {
    setting.key = without_credentials(setting.key, kPlaceholder);
    if (setting.value) setting.value = without_credentials(*setting.value, kPlaceholder);
  }
  return settings;
}

bool is_command(const GitSetting& setting) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"fsmonitor", "pager", "editor", "sshcommand", "askpass", "helper", "textconv", "command",
       "external", "driver", "clean", "smudge", "process", "program"});
  return is_listed(kNames, setting.name());
}

bool is_include(const GitSetting& setting) {
  return (setting.section() == "include" || setting.section() == "includeif") &&
         setting.name() == "path";
}

std::filesystem::path named_path(const GitSetting& setting, const std::filesystem::path& base) {
  const std::string text = setting.value.value_or("");
  if (text.empty()) return {};
  return text.starts_with("~/") ? std::filesystem::path(home_folder() + text.substr(1))
                                : base / text;
}

std::optional<std::vector<GitSetting>> turned_back(
    const std::optional<std::vector<GitSetting>>& before, const std::vector<GitSetting>& now,
    const std::function<bool(const std::string&)>& is_writable_tree) {
  const auto may_change = [&](const GitSetting& setting) {
    if (is_left_alone(setting) || before) return is_left_alone(setting);
    if (setting.key == "core.worktree")
      return is_writable_tree && is_writable_tree(setting.value.value_or(""));
    return is_listed(kSettingsOfANewRepository, setting.key) ||
           (setting.section() == "remote" &&
            is_listed(std::array{"tagopt", "promisor", "partialclonefilter"}, setting.name())) ||
           (setting.section() == "submodule" &&
            is_listed(std::array{"active", "url"}, setting.name()));
  };
  std::vector<GitSetting> wanted = before.value_or(std::vector<GitSetting>()), found = now;
  std::erase_if(wanted, may_change);
  std::erase_if(found, may_change);
  if (wanted == found) return std::nullopt;
  std::ranges::copy_if(now, std::back_inserter(wanted), may_change);
  return wanted;
}

}  // namespace exec_server::client
