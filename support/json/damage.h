#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What to do about a file that JsonReader refuses.
namespace exec_server {

// Half a surrogate pair is not Unicode, but browsers write it where they cut a text, and mitmproxy
// writes \udc80 to \udcff for bytes that it cannot decode. This turns the former into U+FFFD, and
// the latter into stand-ins for restore_escaped_bytes(). Returns whether there were any.
bool replace_lone_surrogates(std::string& json);
std::string restore_escaped_bytes(std::string_view text);
// Whether a string of such a text may have had one.
bool may_have_lost_surrogate(std::string_view text);

struct JsonStep {
  std::optional<std::size_t> index;  // in an array
  std::string key;                   // in an object
};
// Printable text, such as "log.entries[2].request".
std::string describe_path(std::span<const JsonStep> path);

struct JsonSyntaxError {
  std::vector<JsonStep> path;
  std::string cause;  // with the line and the column; empty if the syntax is right
};
JsonSyntaxError find_syntax_error(std::string_view json);

}  // namespace exec_server
