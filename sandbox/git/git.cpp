#include "sandbox/git/git.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "support/command.h"
#include "support/file.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

std::string git_quoted(std::string_view text) {
  return '"' +
         replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n") + '"';
}

std::vector<GitSetting> read_listing(std::string_view output) {
  std::vector<GitSetting> settings;
  const std::vector<std::string_view> fields = split_at(output, '\0');
  for (std::size_t i = 0; i + 3 < fields.size(); i += 3) {
    const std::string_view origin = fields[i + 1], pair = fields[i + 2];
    if (!origin.starts_with("file:")) continue;
    const std::size_t end = pair.find('\n');
    settings.push_back({std::string(pair.substr(0, end)), std::nullopt, std::string(fields[i]),
                        "/" / std::filesystem::path(origin.substr(5))});
    if (end < pair.size()) settings.back().value = pair.substr(end + 1);
  }
  return settings;
}

}  // namespace

std::string format_git_settings(const std::vector<GitSetting>& settings) {
  std::string text, last_heading;
  for (const GitSetting& setting : settings) {
    const std::size_t first = setting.key.find('.'), last = setting.key.rfind('.');
    std::string heading =
        first == last ? fmt::format("[{}]\n", setting.section())
                      : fmt::format("[{} {}]\n", setting.section(),
                                    git_quoted(setting.key.substr(first + 1, last - first - 1)));
    if (heading != last_heading) text += heading;
    last_heading = std::move(heading);
    text += fmt::format("\t{}{}\n", setting.name(),
                        setting.value ? " = " + git_quoted(*setting.value) : "");
  }
  return text;
}

Git::Git(const UntrustedPlaces& places)
    : program_(places.find_program("git")), environment_(places.environment()) {
  // A hook that calls us has some that name another repository's parts.
  std::erase_if(environment_, [](const std::string& variable) {
    return variable.starts_with("GIT_") && !variable.starts_with("GIT_CONFIG_");
  });
  environment_.emplace_back(
      "GIT_ALLOW_PROTOCOL=none");  // a partial clone would fetch what it lacks
}

std::vector<GitSetting> Git::settings(const Repository* repository) const {
  return read_listing(
      ask(repository, {"config", "--list", "-z", "--show-scope", "--show-origin"}).value_or(""));
}

std::optional<std::vector<GitSetting>> Git::parse_settings(std::string_view text) const {
  const UniqueFd file(::memfd_create("settings", MFD_CLOEXEC));
  if (!file || write_all(file.get(), text) != 0) return std::nullopt;
  const auto output =
      ask(nullptr, {"config", "--list", "-z", "--show-scope", "--show-origin", "--file",
                    fmt::format("/proc/{}/fd/{}", ::getpid(), file.get())});
  return output ? std::optional(read_listing(*output)) : std::nullopt;
}

std::vector<TrackedFile> Git::tracked_files(const Repository& repository) const {
  const std::string output = ask(&repository, {"ls-files", "--stage", "-z"}).value_or("");
  std::vector<TrackedFile> files;
  for (const std::string_view line : split_at(output, '\0')) {
    if (line.empty()) continue;
    files.push_back({std::string(line.substr(line.find('\t') + 1)),
                     std::string(line.substr(0, line.find(' ')))});
  }
  return files;
}

std::optional<std::string> Git::ask(const Repository* repository,
                                    std::vector<std::string> words) const {
  if (program_.empty()) return std::nullopt;
  if (repository != nullptr) {
    for (const char* name : {"index", "HEAD", "commondir", "config", "config.worktree"}) {
      if (std::error_code ignored; std::filesystem::is_fifo(repository->folder / name, ignored))
        return std::nullopt;  // git would wait
    }
    words.insert(words.begin(), {"--git-dir", repository->folder, "--work-tree", repository->tree});
  }
  words.insert(words.begin(), {program_, "-c", "core.fsmonitor="});
  auto output = Command{.words = std::move(words),
                        .folder = "/",
                        .environment = environment_,
                        .max_output = 1024 * kMiB}
                    .output();
  return output ? std::optional(std::move(*output)) : std::nullopt;
}

}  // namespace exec_server::client
