#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "support/result.h"

namespace exec_server::mcp {

using ToolTest = std::function<bool(std::string_view name)>;

// Takes the tools that fail `is_kept` out of each tools/list result in a JSON body or an event, and
// marks the list as private for caches. All else keeps its bytes. It fails if the text may hold a
// list but cannot be read.
Result<std::string> filter_json_body(std::string_view body, const ToolTest& is_kept);
Result<std::string> filter_event(std::string_view event, const ToolTest& is_kept);

// Whether the event's data begins as a JSON-RPC message or a batch does.
bool has_json_data(std::string_view event);

}  // namespace exec_server::mcp
