#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "http_runner/credentials/text_set.h"

// What shows that a value is a credential: its name, its shape, or where it stands.
namespace exec_server {

enum class NameSays : std::uint8_t { nothing, perhaps, surely };

// Reads a name as words, as in secretAccessKey, NPM_TOKEN and user[password].
NameSays read_name(std::string_view name);

// Whether it mixes digits and cases as words do not.
bool looks_random(std::string_view value);

bool is_named_credential(std::string_view name, std::string_view value);

// Appends the keys of well-known services, private keys, and the signatures of JWTs.
void find_shapes(std::string_view text, std::vector<TextSpan>& found);

// `text` without the logins in its URLs, and with `stand_in` for each other credential in it.
std::string without_credentials(std::string_view text, std::string_view stand_in);

// By its name or its value.
bool is_credential_variable(std::string_view name, std::string_view value);

}  // namespace exec_server
