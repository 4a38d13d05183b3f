#include <set>

#include "presets/mirrors/user_settings.h"
#include "support/ini.h"
#include "support/text.h"

namespace exec_server::presets {
namespace {

std::string read_apt_logins(const SettingsSearch& places) {
  const std::string output = ask_tool(
      "apt",
      {"apt-config", "shell", "file", "Dir::Etc::netrc/f", "folder", "Dir::Etc::netrcparts/d"},
      places);
  std::string logins;
  for (const auto& [key, quoted] : ini_entries(output, false)) {
    const std::string path = replace_all(quoted, "'", "");
    if (key == "file") logins += read_settings(path, places) + '\n';
    std::error_code ignored;
    const std::filesystem::directory_iterator parts(path, ignored);
    for (const std::filesystem::path& part :
         std::set<std::filesystem::path>(begin(parts), end(parts))) {
      if (part.extension() == ".conf") logins += read_settings(part.native(), places) + '\n';
    }
  }
  return logins;
}

}  // namespace

std::vector<Mirror> apt_mirrors(const SettingsSearch& places) {
  const std::string output = ask_tool(
      "apt", {"apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"}, places);
  std::vector<Mirror> mirrors;
  for (std::string_view source : split_list(output, '\n')) {
    // Cloud images name a file that lists their mirrors.
    constexpr std::string_view kList = "mirror+file:";
    if (!source.starts_with(kList)) {
      add_mirrors(source, mirrors);
      continue;
    }
    source = source.substr(0, source.find_last_not_of('/') + 1).substr(kList.size());
    const std::string list = read_settings(source, places);
    for (const std::string_view line : split_list(list, '\n')) {
      if (!line.starts_with('#')) add_mirrors(line, mirrors);
    }
  }
  add_netrc_logins(read_apt_logins(places), mirrors);
  return mirrors;
}

}  // namespace exec_server::presets
