#pragma once

#include <string_view>
#include <vector>

namespace exec_server::recording {

// The parts of `text` that may each be one JSON object: the data of server-sent events, or objects
// that follow each other, alone or in a list. The text may have been cut off.
std::vector<std::string_view> json_events_in(std::string_view text);

}  // namespace exec_server::recording
