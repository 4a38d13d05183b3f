#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "http_runner/credentials/text_set.h"

// What shows that a value is a credential: its name, its shape, or where it stands.
namespace exec_server {

enum class NameSays : std::uint8_t {
  nothing,
  in_passing,   // one of its words is a credential's, but not the last: SecretId, GITHUB_TOKEN_WORK
  only_in_url,  // sig, code: in a document these give no access
  perhaps,      // key, session
  surely,
};

// Reads a name as words, as in secretAccessKey, NPM_TOKEN and user[password].
NameSays read_name(std::string_view name);
// Its words in lower case, with a space between them.
std::string spell_name(std::string_view name);

// As against words, a path, a version or a date.
bool looks_random(std::string_view value, std::size_t shortest = 16);
// Less strict, for a value that its name has already made suspect.
bool may_be_random(std::string_view value);

// A UUID, a commit, or a name that ends in one of them.
bool looks_like_id(std::string_view value);
// Of an account on a blockchain.
bool is_public_address(std::string_view value);
// A JSON object or list.
bool is_document(std::string_view value);

// Such as YOUR_API_KEY, <token>, ${TOKEN}, xxxx or true.
bool is_placeholder(std::string_view value);

// For settings and variables, where a false alarm costs little.
bool is_named_credential(std::string_view name, std::string_view value);
bool is_credential_variable(std::string_view name, std::string_view value);

struct Shape {
  TextSpan span;
  std::string_view what;  // such as "a JWT"
};

// Appends the keys of well-known services, private keys, JWTs, and the passwords in URLs.
void find_shapes(std::string_view text, std::vector<Shape>& found);

// How much of a well-known key only says what it is, as ghs_ does.
std::size_t size_of_key_prefix(std::string_view key);

// The part of a credential that must be hidden: a JWT's signature, or what follows `Bearer`.
TextSpan secret_part(std::string_view value);

// `text` without the logins in its URLs, and with `stand_in` for each other credential in it.
std::string without_credentials(std::string_view text, std::string_view stand_in);

}  // namespace exec_server
