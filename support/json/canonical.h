#pragma once

#include <string>

#include "support/json/places.h"

namespace exec_server {

// A text that is the same for JSON values that are equal: sorted keys, one spelling for each
// string and number, no white space. `ignored` are left out, and `masked` become the string `mask`.
std::string canonical_json(const JsonValue& root, JsonValues ignored = {}, JsonValues masked = {},
                           std::string_view mask = "");

}  // namespace exec_server
