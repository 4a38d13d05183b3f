#pragma once

#include <functional>

#include "http_runner/recording/record/text_spans.h"

// A credential can stand in a text under JSON's escapes or percent-encoding, whole or in part, or
// under two of them: a URL in JSON, JSON in a string, a URL in a query.
namespace exec_server::recording {

// Where a part of a reading stands in the text itself. Nothing if it is no part of one value there.
using ToSource = std::function<std::optional<TextSpan>(TextSpan)>;

// Calls `read` with the text, and with what it is under each such escaping. `depth` counts those
// that have been undone.
using ReadText = std::function<void(std::string_view text, int depth, const ToSource& to_source)>;
void for_each_reading(std::string_view text, const ReadText& read);

// What `find` finds in any reading of `text`, as parts of `text`.
std::vector<TextSpan> find_under_escapes(
    std::string_view text,
    const std::function<void(std::string_view text, std::vector<TextSpan>& found)>& find);

// A value without any of them.
std::string unescaped(std::string_view value);
// `value` with its punctuation escaped as that of `model` is.
std::string escaped_like(std::string_view value, std::string_view model);

bool is_binary(std::string_view text);

}  // namespace exec_server::recording
