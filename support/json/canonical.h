#pragma once

#include <string>

#include "support/json/places.h"

namespace exec_server {

// A text that is the same for JSON values that are equal: sorted keys, one spelling for each
// string and number, no white space. `ignored` are left out, and `masked` become the string `mask`.
// Their own texts are appended to `masked_texts`, in the order of the result.
std::string canonical_json(const JsonValue& root, JsonValues ignored = {}, JsonValues masked = {},
                           std::string_view mask = "",
                           std::vector<std::string>* masked_texts = nullptr);

}  // namespace exec_server
