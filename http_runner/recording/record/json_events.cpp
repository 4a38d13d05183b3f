#include "http_runner/recording/record/json_events.h"

#include "http_runner/recording/http_text.h"
#include "protocol/event_stream.h"

namespace exec_server::recording {
namespace {

void read_outermost_objects(std::string_view text, std::size_t offset, const ReadEvent& read) {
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
      read(text.substr(start, at + 1 - start), offset + start);
    }
  }
}

}  // namespace

void for_each_json_event(std::string_view text, const ReadEvent& read) {
  if (starts_like_json(text)) return read_outermost_objects(text, 0, read);
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view event = first_event(text.substr(at));
    read_outermost_objects(event_data_in_place(event), at, read);
    at += event.size();
  }
}

}  // namespace exec_server::recording
