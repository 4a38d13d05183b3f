#pragma once

#include <span>
#include <string>
#include <vector>

#include "support/json/reader.h"

namespace exec_server::recording {

// A text that is the same for JSON values that are equal: sorted keys, one spelling for each
// string and number, no white space. What the `ignored` pointers name is left out, and so is
// /params/_meta of each JSON-RPC message. What the `masked` ones name becomes kRedacted.
std::string canonical_json(const JsonValue& root, std::span<const std::string> ignored,
                           std::span<const std::string> masked);

// The pointers of the strings that hold kRedacted.
std::vector<std::string> find_redacted_strings(const JsonValue& root);

// `pointer` with one more step.
std::string extend_pointer(std::string_view pointer, std::string_view key);

}  // namespace exec_server::recording
