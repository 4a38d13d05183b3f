#pragma once

#include "http_runner/inspect/inspector.h"

namespace exec_server::git {

// With `audits_all`, it also notes the refs of pushes that no rule is about.
std::unique_ptr<Inspector> make_inspector(bool audits_all);

}  // namespace exec_server::git
