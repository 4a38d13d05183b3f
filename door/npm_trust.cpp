#include "door/npm_trust.h"

#include <filesystem>
#include <map>

#include "door/pem_files.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

// Of the settings that stand in several places, the first that is added counts.
class NpmConfig {
 public:
  NpmConfig() {
    constexpr std::string_view kPrefix = "npm_config_";
    for (const auto& [name, value] : environment_variables()) {
      if (to_lower(name).starts_with(kPrefix) && !value.empty())
        values_.emplace(to_lower(name.substr(kPrefix.size())), value);
    }
  }

  void add_file(const std::string& path) {
    if (!is_readable_file(path)) return;
    const std::string text = read_pem_file(path);
    std::map<std::string, std::string> own;
    for (const std::string_view line : split_list(text, '\n')) {
      const std::size_t sign = line.find('=');
      if (sign == std::string_view::npos) continue;
      const std::string key(trim(line.substr(0, sign)));
      const std::string value = replace_all(trim(line.substr(sign + 1)), "\"", "");
      if (key == "ca[]") own["ca"].append(value).append("\n");
      own[key] = value;
    }
    values_.merge(own);
  }

  std::string text(const std::string& key) const {
    const auto found = values_.find(key);
    return found != values_.end() ? found->second : "";
  }

  std::string path(const std::string& key, const std::string& usual = "") const {
    const std::string value = replace_all(text(key), "${HOME}", home_folder());
    if (value.empty()) return usual;
    return value.starts_with("~/") ? home_folder() + value.substr(1) : value;
  }

 private:
  std::map<std::string, std::string> values_;
};

std::string usual_global_npmrc(const NpmConfig& config) {
  const std::filesystem::path node = Way(find_on_path("node", environment_variable("PATH"))).real;
  const std::string path = config.path("prefix", node.parent_path().parent_path()) + "/etc/npmrc";
  return path == "/usr/etc/npmrc" && !is_readable_file(path) ? "/etc/npmrc" : path;  // Debian's
}

}  // namespace

std::optional<std::string> npm_roots() {
  NpmConfig config;
  config.add_file(".npmrc");
  config.add_file(config.path("userconfig", home_folder() + "/.npmrc"));
  config.add_file(config.path("globalconfig", usual_global_npmrc(config)));
  if (const std::string file = config.path("cafile"); is_readable_file(file))
    return read_pem_file(file);
  const std::string written = certificates_in(replace_all(config.text("ca"), "\\n", "\n"));
  return written.empty() ? std::nullopt : std::optional(written);
}

}  // namespace exec_server::client
