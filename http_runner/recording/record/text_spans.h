#pragma once

#include "http_runner/credentials/stand_in.h"

// Hiding parts of a text without breaking the JSON that they may stand in.
namespace exec_server::recording {

// Whether the character at `at` follows a backslash that escapes it.
bool is_escaped(std::string_view text, std::size_t at);

// In order, and with those that overlap joined. The functions below want them so.
std::vector<TextSpan> joined(std::vector<TextSpan> spans);

// Widens each span to whole escapes. If `text` is JSON, keeps only those that are a number or lie
// inside a string: any other has matched by chance.
std::vector<TextSpan> fit_to_json(std::string_view text, const std::vector<TextSpan>& spans);

// The least size from `size` on at which the inside of a JSON string can be cut.
std::size_t fit_size_to_json(std::string_view text, std::size_t size);

// Whether `span` has a byte of any of `spans`.
bool overlaps(const std::vector<TextSpan>& spans, TextSpan span);

struct Edit {
  TextSpan span;
  std::string text;
};

// In order: all of `preferred`, and those of `others` that overlap none of them.
std::vector<Edit> merged(std::vector<Edit> preferred, std::vector<Edit> others);

// Where kRedacted takes the place of a number in JSON, it gets quotes.
std::string apply_edits(std::string_view text, const std::vector<Edit>& edits);

}  // namespace exec_server::recording
