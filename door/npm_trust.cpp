#include "door/npm_trust.h"

#include <fnmatch.h>

#include <filesystem>

#include "door/pem_files.h"
#include "support/file.h"
#include "support/json/reader.h"
#include "support/npm_settings.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

// Of the settings that stand in several places, the first that is added counts.
class NpmConfig {
 public:
  void add_file(const std::string& path) {
    if (is_readable_file(path)) values_.merge(npm_settings_in(read_pem_file(path)));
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

bool has_as_workspace(const fs::path& root, const fs::path& project) {
  if (!is_readable_file(root / "package.json")) return false;
  const auto text = read_file(root / "package.json", 16 * kMiB);
  if (!text) return false;
  JsonReader reader({.allows_repeated_keys = true});
  const auto package = reader.parse_copy(without_byte_order_mark(*text));
  if (!package) return false;
  const JsonValue& list = (**package)["workspaces"];
  for (const JsonValue& item : list.is(JsonType::array) ? list : list["packages"]) {
    const std::string pattern = (fs::path(item.text) / "").lexically_normal();
    const int flags = pattern.find("**") == std::string::npos ? FNM_PATHNAME : 0;
    if (::fnmatch(pattern.c_str(), (project.lexically_relative(root) / "").c_str(), flags) == 0)
      return true;
  }
  return false;
}

// As npm finds it: the nearest project from here upwards, or the one whose workspace that is.
fs::path project_folder() {
  std::error_code ignored;
  fs::path project;
  for (fs::path folder = fs::current_path(ignored); !folder.empty();
       folder = folder.has_relative_path() ? folder.parent_path() : fs::path()) {
    if (!project.empty()) {
      if (has_as_workspace(folder, project)) return folder;
    } else if (fs::exists(folder / "package.json", ignored) ||
               fs::is_directory(folder / "node_modules", ignored)) {
      project = folder;
    }
  }
  return project;
}

std::string usual_global_npmrc(const NpmConfig& config) {
  const fs::path node = Way(find_on_path("node", environment_variable("PATH"))).real;
  const std::string path = config.path("prefix", node.parent_path().parent_path()) + "/etc/npmrc";
  return path == "/usr/etc/npmrc" && !is_readable_file(path) ? "/etc/npmrc" : path;  // Debian's
}

}  // namespace

std::optional<std::string> npm_roots() {
  NpmConfig config;
  config.add_file(project_folder() / ".npmrc");
  config.add_file(config.path("userconfig", home_folder() + "/.npmrc"));
  config.add_file(config.path("globalconfig", usual_global_npmrc(config)));
  if (const std::string file = config.path("cafile"); is_readable_file(file))
    return read_pem_file(file);
  const std::string written = certificates_in(replace_all(config.text("ca"), "\\n", "\n"));
  return written.empty() ? std::nullopt : std::optional(written);
}

}  // namespace exec_server::client
