#pragma once

#include "http_runner/inspect/inspector.h"

namespace exec_server::mcp {

// With `audits_all`, it also reads JSON bodies that no rule is about, only to report their calls.
std::unique_ptr<Inspector> make_inspector(bool audits_all);

}  // namespace exec_server::mcp
