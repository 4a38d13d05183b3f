#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "support/result.h"

namespace exec_server::mcp {

using ToolTest = std::function<bool(std::string_view name)>;

// Takes the tools that fail `is_kept` out of each tools/list result in a JSON body or an event, and
// marks the list as private for caches. All else keeps its bytes. It fails if the text may hold a
// list but is not JSON.
Result<std::string> filter_json_body(std::string_view body, const ToolTest& is_kept);
Result<std::string> filter_event(std::string_view event, const ToolTest& is_kept);

}  // namespace exec_server::mcp
