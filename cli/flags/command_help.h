#pragma once

#include <string>
#include <vector>

namespace exec_server {

struct FlagHelp {
  std::vector<std::string> names;  // with their dashes; none for a positional argument
  std::string placeholder;         // none for a flag that takes no value
  std::string help;
  std::string section;

  // The words that the value must be one of, if the placeholder lists them.
  std::vector<std::string> choices() const;
  bool takes_path() const;
};

// What a command says of itself: the one source of --help, the manual page and shell completion.
struct CommandHelp {
  std::string name;  // as it is typed: "exec-server fetch"
  std::string description;
  std::string footer;
  std::vector<FlagHelp> flags;
  std::string trailing_words;  // for the usage line

  // "fetch", or nothing for the program itself.
  std::string subcommand() const;
  std::string usage() const;
  // In the order in which they first appear.
  std::vector<std::string> sections() const;
};

// A line of the description or the footer that begins with a space is kept as it is.
std::string help_text(const CommandHelp& command);

// A command's part of the manual page, in roff.
std::string manual_part(const CommandHelp& command);
std::string roff_text(const std::string& text);

// A command's part of a completion script. cli/completion.cpp has what stands around them.
std::string bash_completion_part(const CommandHelp& command);
std::string zsh_completion_part(const CommandHelp& command);
std::string fish_completion_part(const CommandHelp& command);

}  // namespace exec_server
