#include <fmt/ranges.h>

#include "cli/flags/command_help.h"
#include "support/text.h"

namespace exec_server {
namespace {

std::string zsh_quoted(const std::string& text) {
  std::string out = text;
  for (const char* special : {"\\", "[", "]", ":"}) {
    out = replace_all(out, special, std::string("\\") + special);
  }
  return replace_all(out, "'", "'\\''");
}

std::string fish_quoted(const std::string& text) {
  return "'" + replace_all(replace_all(text, "\\", "\\\\"), "'", "\\'") + "'";
}

}  // namespace

std::string bash_completion_part(const CommandHelp& command) {
  std::vector<std::string> names;
  std::string values;
  for (const FlagHelp& flag : command.flags) {
    names.insert(names.end(), flag.names.begin(), flag.names.end());
    if (flag.names.empty()) {
      const std::vector<std::string> choices = flag.choices();
      names.insert(names.end(), choices.begin(), choices.end());
    }
    if (flag.names.empty() || flag.placeholder.empty()) continue;
    const std::string kind =
        flag.takes_path() ? "value=path"
                          : fmt::format("value=word choices='{}'", fmt::join(flag.choices(), " "));
    values += fmt::format("      {}) {} ;;\n", fmt::join(flag.names, "|"), kind);
  }
  return fmt::format(
      "  if [[ $command == '{}' ]]; then\n    words+=' {}'\n    case $previous in\n{}    esac\n  "
      "fi\n",
      command.subcommand(), fmt::join(names, " "), values);
}

std::string zsh_completion_part(const CommandHelp& command) {
  std::string specs;
  for (const FlagHelp& flag : command.flags) {
    std::string value;
    if (!flag.placeholder.empty()) {
      const std::vector<std::string> choices = flag.choices();
      const std::string words =
          choices.empty() ? " " : fmt::format("({})", fmt::join(choices, " "));
      value =
          fmt::format(":{}:{}", zsh_quoted(flag.placeholder), flag.takes_path() ? "_files" : words);
    }
    for (const std::string& name : flag.names) {
      const char* joined = !value.empty() && name.starts_with("--") ? "=" : "";
      specs += fmt::format("    '*{}{}[{}]{}'\n", name, joined, zsh_quoted(flag.help), value);
    }
  }
  return fmt::format("  [[ $command == '{}' ]] && specs+=(\n{}  )\n", command.subcommand(), specs);
}

std::string fish_completion_part(const CommandHelp& command) {
  std::string out;
  for (const FlagHelp& flag : command.flags) {
    if (flag.names.empty()) continue;
    out += fmt::format("complete -c exec-server -n '__exec_server_in {}'", command.subcommand());
    for (const std::string& name : flag.names) {
      out += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    }
    if (flag.takes_path()) {
      out += " -r -F";
    } else if (!flag.placeholder.empty()) {
      out += fmt::format(" -x -a '{}'", fmt::join(flag.choices(), " "));
    }
    out += fmt::format(" -d {}\n", fish_quoted(flag.help));
  }
  return out;
}

}  // namespace exec_server
