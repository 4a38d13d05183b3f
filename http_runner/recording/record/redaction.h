#pragma once

#include <span>
#include <string>

#include "http_runner/recording/format/entry.h"

namespace exec_server::recording {

// Takes credentials out of an entry. `names` are the headers, query parameters, form fields and
// JSON members to hide beside the usual ones; `secrets` are texts that may stand nowhere. A body
// that cannot be searched for what its request carried becomes `not_recorded`.
void redact(Entry& entry, std::span<const std::string> names, std::span<const std::string> secrets);

// With kRedacted in place of each of `secrets`.
std::string hide_secrets(std::string_view text, std::span<const std::string> secrets);

}  // namespace exec_server::recording
