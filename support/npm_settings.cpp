#include "support/npm_settings.h"

#include "support/ini.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server {
namespace {

// Without its quotes, or else without its comment.
std::string npmrc_word(std::string_view written) {
  if (written.size() > 1 && (written[0] == '"' || written[0] == '\'') &&
      written.back() == written[0]) {
    return std::string(written.substr(1, written.size() - 2));
  }
  std::string word;
  for (std::size_t at = 0; at < written.size() && written[at] != ';' && written[at] != '#'; ++at) {
    const std::string_view pair = written.substr(at, 2);
    if (pair == "\\;" || pair == "\\#" || pair == "\\\\") ++at;
    word += written[at];
  }
  return std::string(trim(word));
}

std::string with_variables_replaced(std::string_view rest) {
  std::string text;
  for (std::size_t start = 0, end = 0;
       (end = rest.find('}', start = rest.find("${"))) < rest.size();) {
    text.append(rest.substr(0, start));
    text += environment_variable(replace_all(rest.substr(start + 2, end - start - 2), "?", ""));
    rest.remove_prefix(end + 1);
  }
  return text.append(rest);
}

}  // namespace

NpmSettings npm_settings_in(std::string_view npmrc) {
  NpmSettings settings;
  for (const auto& [written_key, written_value] : ini_entries(npmrc, false)) {
    const std::string key = with_variables_replaced(npmrc_word(written_key));
    const std::string value = with_variables_replaced(npmrc_word(written_value));
    if (key.ends_with("[]")) {
      settings[key.substr(0, key.size() - 2)].append("\n").append(value);
    } else {
      settings[key] = value;
    }
  }
  return settings;
}

NpmSettings npm_settings_in_environment() {
  constexpr std::string_view kPrefix = "npm_config_";
  NpmSettings settings;
  for (const auto& [name, value] : environment_variables()) {
    if (!to_lower(name).starts_with(kPrefix) || value.empty()) continue;
    const std::string key = name.substr(kPrefix.size());
    settings[key.starts_with("//") ? key : to_lower(key)] = with_variables_replaced(value);
  }
  return settings;
}

}  // namespace exec_server
