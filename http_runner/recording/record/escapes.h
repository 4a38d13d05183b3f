#pragma once

#include <functional>

#include "http_runner/recording/record/text_spans.h"

// A credential can stand in a text under JSON's escapes or percent-encoding, whole or in part, or
// under two of them: a URL in JSON, JSON in a string, a URL in a query.
namespace exec_server::recording {

// `depth` counts the escapings that have been undone in `text`.
using SpanFinder =
    std::function<void(std::string_view text, int depth, std::vector<TextSpan>& found)>;

// What `find` finds in any reading of `text`, as parts of `text`.
std::vector<TextSpan> find_under_escapes(std::string_view text, const SpanFinder& find,
                                         int depth = 0);

std::string without_json_escapes(std::string_view text);

}  // namespace exec_server::recording
