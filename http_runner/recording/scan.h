#pragma once

#include "http_runner/recording/options.h"

namespace exec_server::recording {

// A line for each place in this HAR file that holds a credential. None has a value.
// Throws ConfigError.
std::vector<std::string> scan_recording(const std::string& path, const RedactionRules& rules);

}  // namespace exec_server::recording
