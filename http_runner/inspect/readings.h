#pragma once

#include "protocol/headers.h"
#include "support/result.h"
#include "support/text.h"

// Where readers of one JSON body can disagree.
namespace exec_server {

// A key as the loosest readers see it. Go's ignores case, also that of the long s and the Kelvin
// sign, and C's stop at a NUL.
std::string loose_key(std::string_view key);

// The start of a long text, for a person to read. It says what is left out, and differs if that
// does.
std::string excerpt(std::string_view text);

// Set unless the body is plain UTF-8. A form is ASCII, and Java's clients label it ISO-8859-1.
std::optional<Error> check_encoding(const Headers& headers, bool is_form);

}  // namespace exec_server
