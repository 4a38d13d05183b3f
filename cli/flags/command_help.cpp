#include "cli/flags/command_help.h"

#include <fmt/ranges.h>

#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kHelpColumn = 34;
constexpr std::size_t kHelpWidth = 100;

// Breaks `text` into lines that begin at `column`. The first is there already.
std::string wrapped(std::string_view text, std::size_t column) {
  std::string out;
  std::size_t used = column;
  for (const std::string_view word : split_list(text, ' ')) {
    if (used > column && used + 1 + word.size() > kHelpWidth) {
      out += '\n' + std::string(column, ' ');
      used = column;
    }
    const std::string_view gap = used > column ? " " : "";
    out.append(gap).append(word);
    used += gap.size() + word.size();
  }
  return out + '\n';
}

std::string help_prose(std::string_view text) {
  std::string out;
  for (const std::string_view line : split_at(text, '\n')) {
    out += line.starts_with(' ') ? fmt::format("{}\n", line) : wrapped(line, 0);
  }
  return out;
}

std::string help_entry(const FlagHelp& flag) {
  const std::string names = fmt::format("{} {}", fmt::join(flag.names, ", "), flag.placeholder);
  std::string term = fmt::format("  {}", trim(names));
  if (term.size() + 2 > kHelpColumn) {
    term += '\n' + std::string(kHelpColumn, ' ');
  } else {
    term.resize(kHelpColumn, ' ');
  }
  return term + wrapped(flag.help, kHelpColumn);
}

std::string manual_prose(std::string_view text) {
  std::string out;
  bool is_verbatim = false;
  bool starts_paragraph = true;
  for (const std::string_view line : split_at(text, '\n')) {
    if (is_verbatim && !line.starts_with(' ')) out += ".fi\n";
    if (!line.empty() && starts_paragraph) out += ".PP\n";
    if (!is_verbatim && line.starts_with(' ')) out += ".nf\n";
    if (!line.empty()) out += roff_text(std::string(line)) + '\n';
    is_verbatim = line.starts_with(' ');
    starts_paragraph = line.empty();
  }
  return is_verbatim ? out + ".fi\n" : out;
}

std::string manual_entry(const FlagHelp& flag) {
  std::string term;
  for (const std::string& name : flag.names) {
    term += fmt::format(R"({}\fB{}\fR)", term.empty() ? "" : ", ", roff_text(name));
  }
  if (!flag.placeholder.empty()) {
    term += fmt::format(R"({}\fI{}\fR)", term.empty() ? "" : " ", roff_text(flag.placeholder));
  }
  return fmt::format(".TP\n{}\n{}\n", term, roff_text(flag.help));
}

}  // namespace

std::vector<std::string> FlagHelp::choices() const {
  std::vector<std::string> words;
  if (placeholder.find('|') == std::string::npos) return words;
  for (const std::string_view word : split_list(placeholder, '|')) {
    if (word == to_lower(word)) words.emplace_back(word);  // not the N of "N|auto"
  }
  return words;
}

bool FlagHelp::takes_path() const {
  return placeholder == "FILE" || placeholder == "DIR" || placeholder == "PATH";
}

std::string CommandHelp::subcommand() const {
  const std::size_t space = name.find(' ');
  return space == std::string::npos ? "" : name.substr(space + 1);
}

std::string CommandHelp::usage() const {
  std::string line = name + " [OPTIONS]";
  for (const FlagHelp& flag : flags) {
    if (flag.names.empty()) line += ' ' + flag.placeholder;
  }
  return trailing_words.empty() ? line : line + ' ' + trailing_words;
}

std::vector<std::string> CommandHelp::sections() const {
  std::vector<std::string> titles;
  for (const FlagHelp& flag : flags) {
    if (!is_listed(titles, flag.section)) titles.push_back(flag.section);
  }
  return titles;
}

std::string help_text(const CommandHelp& command) {
  std::string out =
      fmt::format("{}\nUsage: {}\n", help_prose(command.description), command.usage());
  for (const std::string& section : command.sections()) {
    out += fmt::format("\n{}:\n", section);
    for (const FlagHelp& flag : command.flags) {
      if (flag.section == section) out += help_entry(flag);
    }
  }
  return command.footer.empty() ? out : out + '\n' + help_prose(command.footer);
}

std::string roff_text(const std::string& text) {
  std::string out = replace_all(text, "\\", "\\e");
  for (const auto& [plain, escaped] : {std::pair{"-", "\\-"},
                                       {"'", "\\(aq"},
                                       {"`", "\\(ga"},
                                       {"\"", "\\(dq"},
                                       {"~", "\\(ti"},
                                       {"\n", " "}}) {
    out = replace_all(out, plain, escaped);
  }
  return out.starts_with('.') ? "\\&" + out : out;
}

std::string manual_part(const CommandHelp& command) {
  const std::string subcommand = command.subcommand();
  std::string out = subcommand.empty()
                        ? ".SH DESCRIPTION\n"
                        : fmt::format(".SH \"{} COMMAND\"\n.B {}\n", to_upper(subcommand),
                                      roff_text(command.usage()));
  const std::string prose = manual_prose(command.description);
  // A heading begins a paragraph by itself.
  out += subcommand.empty() ? prose.substr(prose.find('\n') + 1) : prose;
  out += manual_prose(command.footer);
  for (const std::string& section : command.sections()) {
    out += fmt::format(".SS {}\n", roff_text(section));
    for (const FlagHelp& flag : command.flags) {
      if (flag.section == section) out += manual_entry(flag);
    }
  }
  return out;
}

}  // namespace exec_server
