#pragma once

#include "http_runner/recording/conversation/answer.h"

namespace exec_server::recording {

// Null unless the request is JSON-RPC, or has a header of MCP's.
std::shared_ptr<Conversation> read_mcp_request(const Request& request, const JsonValue* json);

// Finds the ids in the responses of one file, and which request answers which question.
void read_mcp_responses(std::span<Answer> answers, std::span<Entry> entries);

}  // namespace exec_server::recording
