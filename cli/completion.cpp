#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/flags/flags.h"

namespace exec_server {
namespace {

// The commands' parts stand between `start` and `end`. In `start`, {} is the list of commands.
struct CompletionScript {
  std::string_view shell;
  std::string_view start;
  std::string_view end;
};

constexpr CompletionScript kBash = {
    "bash", R"(_exec_server() {{
  local commands='{}'
  local current=$2 previous=$3 command='' words='' value='' choices='' i
  # bash splits --flag=value into three words.
  if [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  if ((COMP_CWORD > 1)) && [[ " $commands " == *" ${{COMP_WORDS[1]}} "* ]]; then
    command=${{COMP_WORDS[1]}}
  fi
)",
    R"(  if ((COMP_CWORD == 1)) && [[ $current != -* ]]; then words=$commands; fi
  for ((i = 1; i < COMP_CWORD; ++i)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    value=path
    if ((i == COMP_CWORD - 1)); then value=program; fi
    break
  done
  case $value in
    path) compopt -o default 2>/dev/null; COMPREPLY=() ;;
    word) mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current") ;;
    program) mapfile -t COMPREPLY < <(compgen -c -- "$current") ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current" | sort -u) ;;
  esac
}
complete -F _exec_server exec-server
)"};

constexpr CompletionScript kZsh = {"zsh", R"(#compdef exec-server
_exec-server() {{
  local -a names=({}) specs
  local command='' dashes=${{words[(i)--]}}
  if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
  elif ((CURRENT == 2)) && [[ $words[2] != -* ]]; then
    _describe command names
    return
  elif ((${{names[(Ie)$words[2]]}})); then
    command=$words[2]
    shift words
    ((--CURRENT))
  fi
)",
                                   R"(  _arguments $specs '*: : '
}
if [[ $funcstack[1] == _exec-server ]]; then _exec-server; else compdef _exec-server exec-server; fi
)"};

constexpr CompletionScript kFish = {"fish", R"(function __exec_server_in --argument-names wanted
  set -l words (commandline -opc)
  contains -- -- $words; and return 1
  contains -- "$words[2]" {0}; or set words[2] ''
  test "$words[2]" = "$wanted"
end
complete -c exec-server -n 'not contains -- -- (commandline -opc)' -f
complete -c exec-server -n 'test (count (commandline -opc)) = 1' -a '{0}'
)",
                                    ""};

}  // namespace

int run_completion_command(std::vector<std::string> arguments) {
  const CompletionScript* script = nullptr;
  Flags flags("exec-server completion",
              "Prints a script that completes commands and flags. In a running bash or zsh:\n"
              "  source <(exec-server completion bash)");
  flags.choice<const CompletionScript*>("shell",
                                        {{"bash", &kBash}, {"zsh", &kZsh}, {"fish", &kFish}},
                                        script, "The shell that the script is for");
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  if (script == nullptr) {
    fmt::print(stderr, "exec-server completion: name a shell: bash, zsh or fish\n");
    return 2;
  }
  std::string names;
  for (const Subcommand& command : subcommands()) {
    names.append(names.empty() ? "" : " ").append(command.name);
  }
  fmt::print(fmt::runtime(script->start), names);
  const std::string shell(script->shell);
  for (const Subcommand& command : subcommands()) {
    command.run({Flags::kDescribe, shell});
    if (!command.takes_server_flags) continue;
    subcommands().front().run(
        {Flags::kDescribe, shell, fmt::format("exec-server {}", command.name)});
  }
  fmt::print("{}", script->end);
  return 0;
}

}  // namespace exec_server
