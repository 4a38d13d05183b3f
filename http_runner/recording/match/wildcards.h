#pragma once

#include <string>

#include "http_runner/recording/options.h"
#include "protocol/url.h"

namespace exec_server::recording {

// Whether `url` is one of those that a pattern with `*` stands for.
bool fits_pattern(const std::string& pattern, Url url, const MatchRules& rules);

// Whether `text` is `frame` with any text in the place of each kRedacted.
bool fits_frame(std::string_view frame, std::string_view text);

}  // namespace exec_server::recording
