#include "support/ini.h"

#include "support/text.h"

namespace exec_server {

std::vector<std::pair<std::string, std::string>> ini_entries(std::string_view text,
                                                             bool joins_lines) {
  std::vector<std::pair<std::string, std::string>> entries;
  bool is_in_entry = false;
  std::size_t key_indent = 0;
  for (const std::string_view whole : split_at(text, '\n')) {
    const std::string_view line = trim(whole);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    const std::size_t indent = whole.find_first_not_of(" \t");
    if (joins_lines && is_in_entry && indent > key_indent) {
      entries.back().second.append(" ").append(line);
      continue;
    }
    // The files whose lines join are Python's, which may have a colon for the sign.
    const std::size_t sign = line.find_first_of(joins_lines ? "=:" : "=");
    is_in_entry = sign < line.size() && !line.starts_with('[');
    key_indent = indent;
    if (is_in_entry) entries.emplace_back(trim(line.substr(0, sign)), trim(line.substr(sign + 1)));
  }
  return entries;
}

}  // namespace exec_server
