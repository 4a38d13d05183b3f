#include "presets/presets.h"

#include <fmt/ranges.h>

#include <set>

#include "http_runner/policy/file/toml_block.h"
#include "presets/built_in.h"
#include "presets/mirrors/mirror.h"
#include "protocol/allow_block.h"
#include "support/text.h"

namespace exec_server::presets {
namespace {

// An agent needs all that its service's preset has.
const std::map<std::string, std::string> kServiceOfAgent = {{"codex", "openai"},
                                                            {"claude", "anthropic"}};

const std::map<std::string, FindMirrors*> kMirrorFinders = {
    {"apt", apt_mirrors},     {"cargo", cargo_mirrors}, {"go", go_mirrors},
    {"maven", maven_mirrors}, {"npm", npm_mirrors},     {"pypi", pypi_mirrors}};

std::map<std::string, std::string_view> texts_by_name() {
  std::map<std::string, std::string_view> texts;
  for (const auto& [path, text] : built_in_files()) {
    if (path.starts_with("policies/")) texts[std::filesystem::path(path).stem()] = text;
  }
  return texts;
}

// The keys that the mirror's rules and its secrets share, once for each kind of request.
std::vector<std::string> scopes_of(const Mirror& mirror) {
  const auto scope = [&](std::string_view methods, const std::vector<std::string>& ends) {
    std::vector<std::string> paths;
    for (const std::string& end : ends) {
      paths.push_back(toml_string(mirror.root() + end));
    }
    return fmt::format("hosts = [{}]\nmethods = [{}]\npaths = [{}]\n",
                       toml_string(mirror.url.origin()), methods, fmt::join(paths, ", "));
  };
  std::vector<std::string> scopes{scope(R"("GET", "HEAD")", {"/"})};
  if (!mirror.posts.empty()) scopes.push_back(scope(R"("POST")", mirror.posts));
  return scopes;
}

void add_mirror(const std::string& name, const Mirror& mirror, Preset& preset) {
  const Login& login = mirror.login;
  const std::string variable =
      !mirror.variable.empty()
          ? mirror.variable
          : fmt::format("{}_MIRROR_TOKEN_{}", to_upper(name), preset.tokens.size() + 1);
  for (const std::string& scope : scopes_of(mirror)) {
    preset.text +=
        fmt::format("\n[[allow]]\nname = \"{}-mirror\"\n{}private = true\n", name, scope);
    if (login.token.empty()) continue;
    preset.text += fmt::format(
        "\n# --preset takes this from the tool's settings. In a file, it takes the variable.\n"
        "[[secret]]\nenv = {}\noptional = true\n{}{} = {}\n",
        toml_string(variable), scope, login.key, toml_string(login.value));
    preset.tokens[variable] = login.token;
  }
}

}  // namespace

Matching matching_of(const std::vector<std::string>& names) {
  Matching matching;
  for (const auto& [path, text] : built_in_files()) {
    if (!path.starts_with("matching/") ||
        !is_listed(names, std::filesystem::path(path).stem().native()))
      continue;
    const auto block = policy::TomlBlock::parse(text, std::string(path));
    const auto add = [&](std::string_view key, std::vector<std::string>& list) {
      const auto as_it_is = [](std::string_view item) -> Result<std::string> {
        return std::string(item);
      };
      std::ranges::move(block.list<std::string>(key, as_it_is), std::back_inserter(list));
    };
    add("ignore", matching.ignored);
    add("mask", matching.masks);
  }
  return matching;
}

std::map<std::string, std::string> summaries() {
  std::map<std::string, std::string> lines;
  for (const auto& [name, text] : texts_by_name()) {
    lines[name] = trim(text.substr(1, text.find('\n')));  // the first comment
  }
  return lines;
}

Preset make_preset(const std::string& name, const UntrustedPlaces& places) {
  const auto texts = texts_by_name();
  if (!texts.contains(name)) {
    std::string names;
    for (const auto& [known, text] : texts) {
      names += (names.empty() ? "" : ", ") + known;
    }
    throw ConfigError(
        fmt::format("there is no preset `{}`; the presets are {}", printable(name), names));
  }
  Preset preset{std::string(texts.at(name))};
  if (const auto service = kServiceOfAgent.find(name); service != kServiceOfAgent.end()) {
    preset.text.append("\n").append(texts.at(service->second));
  }
  if (const auto finder = kMirrorFinders.find(name); finder != kMirrorFinders.end()) {
    const SettingsSearch search{places};
    std::set<std::string> seen;
    for (const Mirror& mirror : finder->second(search)) {
      if (seen.insert(mirror.url.origin() + mirror.root()).second) add_mirror(name, mirror, preset);
    }
    for (const std::string& file : search.passed_over) {
      preset.notes.push_back(
          fmt::format("the preset {} ignores {}, because it lies in this or an earlier sandbox's "
                      "project, where a command could have changed it. "
                      "To have it read, make it a file of its own",
                      name, printable(file)));
    }
  }
  return preset;
}

}  // namespace exec_server::presets
