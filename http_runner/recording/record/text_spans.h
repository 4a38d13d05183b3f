#pragma once

#include "http_runner/credentials/known_values.h"
#include "support/buffer.h"

// Hiding parts of a text without breaking the JSON that they may stand in.
namespace exec_server::recording {

// Whether the character at `at` follows a backslash that escapes it.
bool is_escaped(std::string_view text, std::size_t at);

// In order, and with those that overlap joined. The functions below want them so.
std::vector<TextSpan> joined(std::vector<TextSpan> spans);

// Widens each span to whole escapes. If `text` is JSON, keeps only those that are a number or lie
// inside a string: any other has matched by chance.
std::vector<TextSpan> fit_to_json(std::string_view text, const std::vector<TextSpan>& spans);

// With kRedacted in place of each span. In JSON, a number becomes a string.
std::string replace_spans(std::string_view text, const std::vector<TextSpan>& spans);

// With as many asterisks. A number stays a number.
void blank_spans(Buffer& text, const std::vector<TextSpan>& spans);

}  // namespace exec_server::recording
