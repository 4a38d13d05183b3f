#include "presets/mirrors/user_settings.h"
#include "protocol/base64.h"
#include "support/json/reader.h"
#include "support/npm_settings.h"

namespace exec_server::presets {
namespace {

// npm does not print a token, so these come from the files that it names, and the variables.
NpmSettings read_npm_settings(const JsonValue& config, const SettingsSearch& places) {
  NpmSettings settings = npm_settings_in_environment();
  for (const char* key : {"userconfig", "globalconfig"}) {
    if (const JsonValue* path = config.find(key))
      settings.merge(npm_settings_in(read_settings(path->text, places)));
  }
  return settings;
}

// As npm does, it takes the login of the longest path that the registry lies under.
Login npm_login(const Url& url, NpmSettings& settings) {
  std::string place = "//" + url.authority() + url.path + (url.path.ends_with('/') ? "" : "/");
  for (; place != "//";
       place.resize(place.ends_with('/') ? place.size() - 1 : place.rfind('/') + 1)) {
    const auto value = [&](const char* key) { return settings[place + ':' + key]; };
    if (!value("_authToken").empty()) return Login::prefixed("Bearer ", value("_authToken"));
    if (!value("_auth").empty()) return Login::prefixed("Basic ", value("_auth"));
    if (Buffer password;
        !value("_password").empty() && !decode_base64(value("_password"), password)) {
      return Login::basic(value("username"), std::string(password.view()));
    }
  }
  return {};
}

}  // namespace

std::vector<Mirror> npm_mirrors(const SettingsSearch& places) {
  std::vector<std::string> words{
      "npm", "config", "list", "--json", "--no-update-notifier", "--logs-dir=/dev/null"};
  if (read_settings("~/.npmrc", places).empty() && !places.passed_over.empty())
    words.emplace_back("--userconfig=/dev/null");
  const std::string output = ask_tool("npm", std::move(words), places);
  JsonReader reader;
  const auto config = reader.parse_copy(output);
  if (!config) throw ConfigError("the preset npm cannot read what `npm config list --json` prints");

  NpmSettings settings = read_npm_settings(**config, places);
  std::vector<Mirror> mirrors;
  for (const JsonValue& member : **config) {
    const std::string key(member.key);
    if (key != "registry" && !key.ends_with(":registry")) continue;
    // npm leaves out, or masks, the password in a URL.
    auto mirror = Mirror::at(settings.contains(key) ? settings[key] : std::string(member.text));
    if (!mirror) continue;
    if (mirror->login.token.empty()) mirror->login = npm_login(mirror->url, settings);
    mirror->posts = {"/-/npm/v1/security"};  // audits
    mirrors.push_back(std::move(*mirror));
  }
  return mirrors;
}

}  // namespace exec_server::presets
