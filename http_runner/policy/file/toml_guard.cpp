#include "http_runner/policy/file/toml_guard.h"

#include <algorithm>
#include <string>

namespace exec_server::policy {
namespace {

// The offset after the string that opens at `start`.
std::size_t skip_toml_string(std::string_view toml, std::size_t start) {
  const char quote = toml[start];
  const std::string triple(3, quote);
  const std::string mark = toml.substr(start).starts_with(triple) ? triple : std::string(1, quote);
  std::size_t at = start + mark.size();
  while (at < toml.size() && !toml.substr(at).starts_with(mark)) {
    at += quote == '"' && toml[at] == '\\' ? 2U : 1U;
  }
  // The text of a multi-line string may itself end in quotes.
  return mark == triple ? toml.find_first_not_of(quote, at) : at + 1;
}

}  // namespace

std::optional<std::size_t> find_deep_key(std::string_view toml) {
  std::size_t parts = 1;
  for (std::size_t at = 0; at < toml.size();) {
    const char c = toml[at];
    if (c == '\n' || c == '=' || c == ',') parts = 1;
    if (c == '.' && ++parts > kMaxKeyParts) {
      const std::string_view before = toml.substr(0, at);
      return 1 + static_cast<std::size_t>(std::count(before.begin(), before.end(), '\n'));
    }
    if (c == '"' || c == '\'') {
      at = skip_toml_string(toml, at);
    } else {
      at = c == '#' ? toml.find('\n', at) : at + 1;
    }
  }
  return std::nullopt;
}

}  // namespace exec_server::policy
