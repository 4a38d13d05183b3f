#include "presets/mirrors/user_settings.h"

#include <fmt/core.h>

#include <iomanip>
#include <map>
#include <sstream>

#include "http_runner/policy/file/sandbox_table.h"
#include "support/command.h"
#include "support/file.h"
#include "support/text.h"

namespace exec_server::presets {
namespace {

// apt lets a machine have a scheme, a port and a path.
bool names_machine(std::string_view machine, const Url& url) {
  if (const std::size_t mark = machine.find("://"); mark < machine.size()) {
    if (machine.substr(0, mark) != url.scheme()) return false;
    machine.remove_prefix(mark + 3);
  }
  const std::size_t slash = std::min(machine.find('/'), machine.size());
  const std::string host = to_lower(machine.substr(0, slash));
  return (host == url.host || host == url.authority()) &&
         url.path.starts_with(machine.substr(slash));
}

}  // namespace

std::string read_settings(std::string_view path, const SettingsSearch& places) {
  const std::string file = policy::expand_path(path);
  std::error_code ignored;
  if (!file.starts_with('/') || !std::filesystem::is_regular_file(file, ignored)) return "";
  if (places.can_sway(file)) {
    places.passed_over.insert(file);
    return "";
  }
  const auto text = read_file(file, 16 * kMiB);
  return text ? std::string(without_byte_order_mark(*text)) : "";
}

std::string ask_tool(std::string_view name, std::vector<std::string> words,
                     const SettingsSearch& places) {
  const std::string tool = words.front();
  words.front() = places.find_program(tool);
  const auto output = words.front().empty()
                          ? Error{"is not on PATH, other than where a sandbox can write"}
                          : Command{std::move(words), "/", places.environment()}.output();
  if (output) return *output;
  throw ConfigError(
      fmt::format("the preset {} asks `{}` for its registry, but that {}. You can name the "
                  "registry with --allow instead",
                  name, tool, output.error().message));
}

void add_mirrors(std::string_view list, std::vector<Mirror>& mirrors) {
  std::istringstream words(replace_all(replace_all(list, ",", " "), "|", " "));
  for (std::string word; words >> word;) {
    if (auto mirror = Mirror::at(word)) mirrors.push_back(std::move(*mirror));
  }
}

void add_netrc_logins(std::string_view netrc, std::vector<Mirror>& mirrors) {
  std::vector<std::map<std::string, std::string>> entries(1);
  std::istringstream words{std::string(netrc)};
  for (std::string key; words >> key;) {
    if (key.starts_with('#')) std::getline(words, key);
    // A `default` login is for no host in particular, so no mirror gets it.
    if (key == "machine" || key == "default") entries.emplace_back();
    if (key == "machine" || key == "login" || key == "password") {
      words >> std::quoted(entries.back()[key]);
    }
  }
  for (Mirror& mirror : mirrors) {
    for (auto& entry : entries) {
      if (mirror.login.token.empty() && names_machine(entry["machine"], mirror.url)) {
        mirror.login = Login::basic(entry["login"], entry["password"]);
      }
    }
  }
}

std::string read_netrc(const SettingsSearch& places) {
  return read_settings(places.variable("NETRC").empty() ? "~/.netrc" : "$NETRC", places);
}

}  // namespace exec_server::presets
