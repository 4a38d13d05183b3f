#pragma once

#include <functional>
#include <string>

#include "support/json/places.h"

namespace exec_server {

using RewriteString = std::function<std::string(std::string_view)>;

// A text that is the same for JSON values that are equal: sorted keys, one spelling for each
// string and number, no white space. `ignored` are left out, and `masked` become the string `mask`.
// Their own texts are appended to `masked_texts`, in the order of the result. Each string
// value goes through `rewrite`, if there is one.
std::string canonical_json(const JsonValue& root, JsonValues ignored = {}, JsonValues masked = {},
                           std::string_view mask = "",
                           std::vector<std::string>* masked_texts = nullptr,
                           const RewriteString& rewrite = nullptr);

}  // namespace exec_server
