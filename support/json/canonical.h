#pragma once

#include <span>
#include <string>
#include <vector>

#include "support/json/reader.h"

namespace exec_server {

using JsonValues = std::vector<const JsonValue*>;

// A text that is the same for JSON values that are equal: sorted keys, one spelling for each
// string and number, no white space. `ignored` are left out, and `masked` become the string `mask`.
std::string canonical_json(const JsonValue& root, JsonValues ignored = {}, JsonValues masked = {},
                           std::string_view mask = "");

// The values that these JSON pointers name.
JsonValues resolve_pointers(const JsonValue& root, std::span<const std::string> pointers);

// The pointers of the strings that hold `part`.
std::vector<std::string> find_strings(const JsonValue& root, std::string_view part);

// `pointer` with one more step.
std::string extend_pointer(std::string_view pointer, std::string_view key);

}  // namespace exec_server
