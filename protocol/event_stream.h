#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/headers.h"

// Server-sent events. A line ends in CR LF, LF or CR.
namespace exec_server {

bool is_event_stream(const Headers& headers);

// The size of the first event with the blank line that ends it, or 0 if it is not whole yet.
std::size_t find_event_end(std::string_view stream);

// Of a stream that is all there, so an event that was cut off counts too.
std::string_view first_event(std::string_view stream);

// Cuts a stream that arrives in pieces into parts, and reads each byte once. A part is an event, or
// a comment between two events: one that keeps a stream alive may have no blank line after it.
class EventCutter {
 public:
  // Reads on until a part ends, and returns how many of `bytes` that took. If no part ends in them,
  // it has read them all and returns 0.
  std::size_t read_to_end_of_part(std::string_view bytes);

 private:
  enum class Place : std::uint8_t { between_parts, in_comment, in_line, between_lines };

  Place place_ = Place::between_parts;
  bool follows_cr_ = false;  // an LF would then belong to the line before
};

// Its last `event` field, or else "message".
std::string_view event_type(std::string_view event);

// The event with spaces in place of all but its data. JSON reads the same so, and each offset in
// it is an offset in the event.
std::string event_data_in_place(std::string_view event);

}  // namespace exec_server
