#pragma once

#include <string>
#include <vector>

#include "http_runner/credentials/text_set.h"

// What a recording has in place of a credential.
namespace exec_server {

// In a request, for a value of the client's own. It matches any value, and needs no escaping.
constexpr std::string_view kRedacted = "__REDACTED__";

// A shorter one has no room for the mark, and is asterisks or sevens.
constexpr std::size_t kShortestMarkedStandIn = 8;

// In a response: a text of the same length and alphabet, which a client can send back. Of `value`
// it has only a well-known prefix, the padding, and the separators of a long one.
std::string make_stand_in(std::string_view value, std::uint64_t seed);

// Appends each stand-in, from its mark to the end of its word.
void find_stand_ins(std::string_view text, std::vector<TextSpan>& found);
bool holds_stand_in(std::string_view text);

// A number that follows from these, and is the same in every build.
std::uint64_t mix_seed(std::uint64_t seed, std::string_view bytes);
std::uint64_t mix_seed(std::uint64_t seed, std::uint64_t number);

}  // namespace exec_server
