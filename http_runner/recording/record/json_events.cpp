#include "http_runner/recording/record/json_events.h"

#include "http_runner/recording/http_text.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

std::vector<std::string_view> outermost_objects(std::string_view text) {
  std::vector<std::string_view> objects;
  std::size_t depth = 0, start = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (c == '\\') ++at;
    } else if (c == '{') {
      if (depth++ == 0) start = at;
    } else if (c == '}' && depth > 0 && --depth == 0) {
      objects.push_back(text.substr(start, at + 1 - start));
    }
  }
  return objects;
}

}  // namespace

std::vector<std::string_view> json_events_in(std::string_view text) {
  if (starts_like_json(text)) return outermost_objects(text);
  constexpr std::string_view kField = "data:";
  std::vector<std::string_view> events;
  for (const std::string_view line : split_list(text, '\n')) {
    if (line.starts_with(kField)) events.push_back(trim(line.substr(kField.size())));
  }
  return events;
}

}  // namespace exec_server::recording
