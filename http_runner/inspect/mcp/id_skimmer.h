#pragma once

#include "http_runner/inspect/mcp/request_reader.h"

namespace exec_server::mcp {

// Finds the ids in a body that is refused unread, so that its calls can be answered. It follows
// only strings and brackets, since clients often write the id after whatever a parser would stop
// at.
void skim_ids(std::string_view body, JsonReader& reader, Reading& reading);

}  // namespace exec_server::mcp
