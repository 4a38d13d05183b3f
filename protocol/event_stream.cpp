#include "protocol/event_stream.h"

#include <utility>

#include "support/text.h"

namespace exec_server {
namespace {

// Takes the first line and its ending from `text`, and returns the line.
std::string_view take_event_line(std::string_view& text) {
  const auto* end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

}  // namespace

bool is_event_stream(const Headers& headers) { return media_type(headers) == "text/event-stream"; }

std::size_t find_event_end(std::string_view stream) {
  for (std::string_view rest = stream; !rest.empty();) {
    if (take_event_line(rest).empty()) return stream.size() - rest.size();
  }
  return 0;
}

std::string_view first_event(std::string_view stream) {
  const std::size_t size = find_event_end(stream);
  return size == 0 ? stream : stream.substr(0, size);
}

std::size_t EventCutter::read_to_end_of_part(std::string_view bytes) {
  std::string_view rest = bytes;
  if (!rest.empty() && std::exchange(follows_cr_, false) && rest.starts_with('\n')) {
    if (place_ == Place::between_parts) return 1;
    rest.remove_prefix(1);
  }
  while (!rest.empty()) {
    const std::size_t size_before = rest.size();
    const std::string_view line = take_event_line(rest);
    if (!line.empty() && place_ != Place::in_comment) {
      const bool is_comment = place_ == Place::between_parts && line.starts_with(':');
      place_ = is_comment ? Place::in_comment : Place::in_line;
    }
    if (line.size() == size_before) break;
    follows_cr_ = rest.empty() && bytes.ends_with('\r');
    place_ = place_ == Place::in_line ? Place::between_lines : Place::between_parts;
    if (place_ == Place::between_parts) return bytes.size() - rest.size();
  }
  return 0;
}

std::string_view event_type(std::string_view event) {
  constexpr std::string_view kField = "event:";
  std::string_view type = "message";
  for (std::string_view rest = without_byte_order_mark(event); !rest.empty();) {
    const std::string_view line = take_event_line(rest);
    if (line.starts_with(kField)) type = trim(line.substr(kField.size()));
  }
  return type;
}

std::string event_data_in_place(std::string_view event) {
  constexpr std::string_view kField = "data:";
  std::string data(event.size(), ' ');
  for (std::string_view rest = without_byte_order_mark(event); !rest.empty();) {
    const std::string_view line = take_event_line(rest);
    if (!line.starts_with(kField)) continue;
    line.copy(data.data() + (line.data() - event.data()) + kField.size(), line.size(),
              kField.size());
  }
  return data;
}

}  // namespace exec_server
