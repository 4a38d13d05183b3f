#include <boost/property_tree/xml_parser.hpp>
#include <fmt/core.h>

#include <sstream>

#include "presets/mirrors/user_settings.h"
#include "support/process.h"

namespace exec_server::presets {
namespace {

using boost::property_tree::ptree;

// A setting may be ${env.NAME}.
std::string maven_value(const ptree& element, const char* key) {
  constexpr std::string_view kVariable = "${env.";
  std::string value = element.get(key, "");
  if (!value.starts_with(kVariable) || !value.ends_with('}')) return value;
  return environment_variable(value.substr(kVariable.size(), value.size() - kVariable.size() - 1));
}

void collect_elements(const ptree& tree, std::multimap<std::string, const ptree*>& elements) {
  for (const auto& [name, child] : tree) {
    elements.emplace(name, &child);
    collect_elements(child, elements);
  }
}

}  // namespace

std::vector<Mirror> maven_mirrors(const SettingsSearch& places) {
  constexpr const char* kFile = "~/.m2/settings.xml";
  std::istringstream text(read_settings(kFile, places));
  ptree settings;
  try {
    read_xml(text, settings, boost::property_tree::xml_parser::trim_whitespace);
  } catch (const boost::property_tree::xml_parser_error& error) {
    throw ConfigError(fmt::format("{}:{}: {}", kFile, error.line(), error.message()));
  }
  std::multimap<std::string, const ptree*> elements;
  collect_elements(settings, elements);

  std::map<std::string, Login> logins;
  for (auto [server, end] = elements.equal_range("server"); server != end; ++server) {
    const std::string password = maven_value(*server->second, "password");
    if (password.empty()) continue;
    logins[maven_value(*server->second, "id")] =
        Login::basic(maven_value(*server->second, "username"), password);
  }
  std::vector<Mirror> mirrors;
  for (const auto& [name, element] : elements) {
    if (name != "mirror" && name != "repository" && name != "pluginRepository") continue;
    auto mirror = Mirror::at(maven_value(*element, "url"));
    if (!mirror || element->get("blocked", "") == "true") continue;
    if (mirror->login.token.empty()) mirror->login = logins[maven_value(*element, "id")];
    mirrors.push_back(std::move(*mirror));
  }
  return mirrors;
}

}  // namespace exec_server::presets
