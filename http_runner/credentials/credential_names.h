#pragma once

#include "http_runner/credentials/known_values.h"

namespace exec_server {

// For a message, where a false alarm costs nothing: whether any part of `name` suggests one.
bool hints_at_credential(std::string_view name);

// As against a name, an address, a time zone or a date.
bool is_like_a_token(std::string_view value);

// From an origin, "password": "Your password" is a label or an error. `before` leads up to `value`.
bool is_label(std::string_view before, std::string_view value);

// How the values in a text end.
enum class TextKind : std::uint8_t { form, url, program, other };

// The names under which credentials travel: the usual ones, and those of --redact.
class CredentialNames {
 public:
  explicit CredentialNames(std::vector<std::string> own) : own_(std::move(own)) {}

  bool has_header(std::string_view name) const;
  bool has_member(std::string_view name) const;
  bool lists(std::string_view name) const;  // as it is, and not by its ending
  bool has_field(std::string_view name) const;

  // Appends the values of such JSON members, and of such `name=value` pairs. Nothing is parsed, so
  // this also works on events, on lines of JSON and on a body that was cut off.
  void find_values(std::string_view text, TextKind kind, std::vector<TextSpan>& found) const;

 private:
  bool is_own(std::string_view name) const;
  void find_members(std::string_view text, std::vector<TextSpan>& found) const;
  void find_pairs(std::string_view text, TextKind kind, std::vector<TextSpan>& found) const;

  std::vector<std::string> own_;
};

}  // namespace exec_server
