// The tools whose settings are TOML. They share a file because toml++ is slow to compile.
#include <fmt/core.h>
#include <toml++/toml.h>

#include "presets/mirrors/user_settings.h"
#include "support/ini.h"
#include "support/text.h"

namespace exec_server::presets {
namespace {

toml::table read_toml_settings(const std::string& path, const SettingsSearch& places) {
  try {
    return toml::parse(read_settings(path, places));
  } catch (const toml::parse_error& error) {
    throw ConfigError(
        fmt::format("{}:{}: {}", path, error.source().begin.line, printable(error.description())));
  }
}

std::string config_folder(const SettingsSearch& places) {
  return places.variable("XDG_CONFIG_HOME").empty() ? "~/.config" : "$XDG_CONFIG_HOME";
}

void add_pip_mirrors(const SettingsSearch& places, std::vector<Mirror>& mirrors) {
  for (const std::string& file : std::initializer_list<std::string>{
           "$PIP_CONFIG_FILE", config_folder(places) + "/pip/pip.conf", "~/.pip/pip.conf",
           "/etc/pip.conf", "/etc/xdg/pip/pip.conf"}) {
    for (const auto& [key, value] : ini_entries(read_settings(file, places), true)) {
      if (replace_all(to_lower(key), "_", "-").ends_with("index-url")) add_mirrors(value, mirrors);
    }
  }
}

void add_uv_mirrors(const toml::table& settings, std::vector<Mirror>& mirrors) {
  const auto add = [&](const toml::node& node) {
    add_mirrors(node.is_table() ? node.at_path("url").value_or("") : node.value_or(""), mirrors);
  };
  for (const char* key :
       {"index", "index-url", "extra-index-url", "pip.index-url", "pip.extra-index-url"}) {
    const auto node = settings.at_path(key);
    if (node.is_array()) {
      std::ranges::for_each(*node.as_array(), add);
    } else if (node) {
      add(*node.node());
    }
  }
}

std::optional<Mirror> cargo_mirror(std::string_view index) {
  constexpr std::string_view kSparse = "sparse+";
  if (index.starts_with(kSparse)) return Mirror::at(index.substr(kSparse.size()));
  auto mirror = Mirror::at(index);
  if (mirror)
    mirror->posts = {mirror->url.path.substr(mirror->root().size()) +
                     (mirror->url.path.ends_with('/') ? "" : "/") + "git-upload-pack"};
  return mirror;
}

}  // namespace

std::vector<Mirror> pypi_mirrors(const SettingsSearch& places) {
  std::vector<Mirror> mirrors;
  for (const char* name : {"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX",
                           "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"}) {
    // uv lets a URL have a name before it.
    add_mirrors(replace_all(places.variable(name), "=http", " http"), mirrors);
  }
  add_pip_mirrors(places, mirrors);
  for (const std::string& file :
       {config_folder(places) + "/uv/uv.toml", std::string("/etc/uv/uv.toml")}) {
    add_uv_mirrors(read_toml_settings(file, places), mirrors);
  }
  add_netrc_logins(read_netrc(places), mirrors);
  return mirrors;
}

std::vector<Mirror> cargo_mirrors(const SettingsSearch& places) {
  const std::string home = places.variable("CARGO_HOME").empty() ? "~/.cargo" : "$CARGO_HOME";
  const auto read = [&](const std::string& name) {
    // The name with no ending is the older one, and cargo prefers it.
    const toml::table older = read_toml_settings(home + name, places);
    return older.empty() ? read_toml_settings(home + name + ".toml", places) : older;
  };
  const toml::table config = read("/config"), credentials = read("/credentials");
  std::vector<Mirror> mirrors;
  for (const auto& [section, key] : {std::pair{"registries", "index"}, {"source", "registry"}}) {
    if (!config[section].is_table()) continue;
    for (const auto& [name, entry] : *config[section].as_table()) {
      auto mirror = cargo_mirror(entry.at_path(key).value_or(""));
      if (!mirror) continue;
      const std::string variable =
          fmt::format("CARGO_REGISTRIES_{}_TOKEN", replace_all(to_upper(name.str()), "-", "_"));
      std::string token = places.variable(variable);
      for (const toml::table* file : {&credentials, &config}) {
        if (token.empty()) token = (*file)["registries"][name.str()]["token"].value_or("");
      }
      if (!token.empty()) {
        mirror->login = Login::prefixed("", token);
        mirror->variable = variable;
      }
      mirrors.push_back(std::move(*mirror));
    }
  }
  return mirrors;
}

}  // namespace exec_server::presets
