#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace exec_server {

// The `key = value` lines of an INI file, whatever their sections. With `joins_lines`, an
// indented line goes on with the value above it.
std::vector<std::pair<std::string, std::string>> ini_entries(std::string_view text,
                                                             bool joins_lines);

}  // namespace exec_server
