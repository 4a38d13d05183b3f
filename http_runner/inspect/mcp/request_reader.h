#pragma once

#include <functional>

#include "http_runner/intent.h"
#include "protocol/request.h"
#include "support/json/reader.h"
#include "support/units.h"

namespace exec_server::mcp {

// Of a request's body, and of a list of tools or an event that must be searched for one.
constexpr std::size_t kMaxMessageSize = 16 * kMiB;

constexpr std::size_t kMaxBatchSize = 1000;
// For the reader that read_request() takes. No number decides what is called.
constexpr JsonRules kRequestRules{.allows_huge_numbers = true};

struct Reading {
  std::vector<McpCall> calls;
  std::vector<std::string> ids;  // of those that await an answer, as JSON
  bool is_batch = false;
  bool is_json_rpc = false;  // it says so
  // Set if some server could find other calls in it than these. It quotes no argument.
  std::optional<Error> doubt;
};

using AskNeeds = std::function<ArgumentNeeds(std::string_view tool)>;

// What a request asks of an MCP server, whatever its method and Content-Type.
Reading read_request(const Request& request, JsonReader& reader, const AskNeeds& needs = nullptr);

}  // namespace exec_server::mcp
