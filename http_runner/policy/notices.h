#pragma once

#include <string>
#include <vector>

#include "http_runner/policy/policy_file.h"

namespace exec_server::policy {

// Lines for the operator about what is valid, but may not be what was meant.
std::vector<std::string> notices_for(const Definition& definition);

}  // namespace exec_server::policy
