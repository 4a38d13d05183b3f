#pragma once

#include <span>
#include <string>

#include "http_runner/har/entry.h"

namespace exec_server::har {

// Takes credentials out of an entry. `names` are the headers, query parameters and form fields to
// hide beside the usual headers; `secrets` are texts that may stand nowhere.
void redact(Entry& entry, std::span<const std::string> names, std::span<const std::string> secrets);

// With kRedacted in place of each of `secrets`.
std::string hide_secrets(std::string_view text, std::span<const std::string> secrets);

}  // namespace exec_server::har
