#pragma once

#include "http_runner/intent.h"
#include "support/json/reader.h"

namespace exec_server::mcp {

// Adds to `call` what the rules need of the arguments in `params`. The error is a doubt.
std::optional<Error> read_arguments(const JsonValue& params, const ArgumentNeeds& needs,
                                    McpCall& call);

}  // namespace exec_server::mcp
