#pragma once

#include <functional>
#include <string_view>

namespace exec_server::recording {

// Calls `read` with what may each be one JSON object, and with its offset in `text`: the data of
// server-sent events, or objects that follow each other, alone or in a list. The text may have been
// cut off.
using ReadEvent = std::function<void(std::string_view json, std::size_t start)>;
void for_each_json_event(std::string_view text, const ReadEvent& read);

}  // namespace exec_server::recording
