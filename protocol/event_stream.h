#pragma once

#include <string>
#include <string_view>

#include "protocol/headers.h"

// Server-sent events. A line ends in CR LF, LF or CR.
namespace exec_server {

bool is_event_stream(const Headers& headers);

// The size of the first event with the blank line that ends it, or 0 if it is not whole yet.
std::size_t find_event_end(std::string_view stream);

// The event with spaces in place of all but its data. JSON reads the same so, and each offset in
// it is an offset in the event.
std::string event_data_in_place(std::string_view event);

}  // namespace exec_server
