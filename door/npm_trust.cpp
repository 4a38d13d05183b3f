#include "door/npm_trust.h"

#include <filesystem>

#include "door/pem_files.h"
#include "support/npm_settings.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

// Of the settings that stand in several places, the first that is added counts.
class NpmConfig {
 public:
  void add_file(const std::string& path) {
    if (is_readable_file(path)) values_.merge(npm_settings_in(read_pem_file(path)));
  }

  // We may start below the project's top, which in turn may be one of several in a workspace.
  void add_project_files() {
    add_file(".npmrc");
    std::error_code ignored;
    for (auto folder = std::filesystem::current_path(ignored); folder.has_relative_path();) {
      folder = folder.parent_path();
      if (is_readable_file(folder / "package.json")) add_file(folder / ".npmrc");
    }
  }

  std::string text(const std::string& key) const {
    const auto found = values_.find(key);
    return found != values_.end() ? found->second : "";
  }

  std::string path(const std::string& key, const std::string& usual = "") const {
    const std::string value = text(key);
    if (value.empty()) return usual;
    return value.starts_with("~/") ? home_folder() + value.substr(1) : value;
  }

 private:
  NpmSettings values_ = npm_settings_in_environment();
};

std::string usual_global_npmrc(const NpmConfig& config) {
  const std::filesystem::path node = Way(find_on_path("node", environment_variable("PATH"))).real;
  const std::string path = config.path("prefix", node.parent_path().parent_path()) + "/etc/npmrc";
  return path == "/usr/etc/npmrc" && !is_readable_file(path) ? "/etc/npmrc" : path;  // Debian's
}

}  // namespace

std::optional<std::string> npm_roots() {
  NpmConfig config;
  config.add_project_files();
  config.add_file(config.path("userconfig", home_folder() + "/.npmrc"));
  config.add_file(config.path("globalconfig", usual_global_npmrc(config)));
  if (const std::string file = config.path("cafile"); is_readable_file(file))
    return read_pem_file(file);
  const std::string written = certificates_in(replace_all(config.text("ca"), "\\n", "\n"));
  return written.empty() ? std::nullopt : std::optional(written);
}

}  // namespace exec_server::client
