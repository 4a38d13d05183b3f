#include "http_runner/credentials/credential_names.h"

#include <array>

#include "protocol/url.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::array<std::string_view, 11> kCredentialHeaders = {"authorization",
                                                                 "proxy-authorization",
                                                                 "cookie",
                                                                 "set-cookie",
                                                                 "api-key",
                                                                 "apikey",
                                                                 "private-token",
                                                                 "x-auth-key",
                                                                 "x-functions-key",
                                                                 "x-vault-token",
                                                                 "ocp-apim-subscription-key"};
constexpr std::array<std::string_view, 10> kCredentialEndings = {
    "-api-key",       "-apikey",         "-api-token",  "-auth-token", "-access-token",
    "-session-token", "-security-token", "-csrf-token", "-xsrf-token", "-secret"};
constexpr std::array<std::string_view, 9> kCredentialMembers = {
    "access_token",  "refresh_token", "id_token", "client_secret", "client_assertion",
    "code_verifier", "password",      "api_key",  "apikey"};
// The challenge is no secret. It is as new in each run as its verifier, and must match as freely.
constexpr std::array<std::string_view, 3> kCredentialFields = {
    "x-amz-signature", "x-goog-signature", "code_challenge"};
constexpr std::array<std::string_view, 7> kCredentialHints = {
    "auth", "cookie", "credential", "key", "passw", "secret", "token"};
constexpr std::array<std::string_view, 2> kLabelledCredentials = {"password", "authorization"};

constexpr std::size_t kLongestName = 256;
constexpr std::string_view kJsonSpace = " \t\r\n";

bool is_among(const auto& names, std::string_view name) {
  return std::ranges::any_of(
      names, [&](std::string_view known) { return equals_ignoring_case(known, name); });
}

// So that access_token is also accessToken and access-token.
bool is_same_name(std::string_view known, std::string_view name) {
  for (const char c : known) {
    if (c == '_' && !name.starts_with('_') && !name.starts_with('-')) continue;
    if (name.empty() || (c != '_' && c != to_lower(name.front()))) return false;
    name.remove_prefix(1);
  }
  return name.empty();
}

// Of a value in a URL that stands in prose, markup or JSON.
std::size_t end_of_embedded_value(std::string_view text, std::size_t start) {
  const std::size_t end = std::min(text.find_first_of("&#\"<>\\` \t\r\n", start), text.size());
  return end > start && text[end - 1] == '\'' ? end - 1 : end;
}

}  // namespace

bool hints_at_credential(std::string_view name) {
  return holds_any(to_lower(name), kCredentialHints);
}

bool is_like_a_token(std::string_view value) {
  const bool has_digit = std::ranges::any_of(value, is_digit);
  const bool is_date = value.size() > 7 && value[4] == '-' && value[7] == '-' && is_digit(value[0]);
  return value.size() >= KnownValues::kUnmistakable && !is_date &&
         value.find("://") == std::string_view::npos &&
         value.find_first_of(has_digit ? "@ ," : "@ ,/.") == std::string_view::npos;
}

bool is_label(std::string_view before, std::string_view value) {
  before.remove_prefix(before.size() - std::min<std::size_t>(before.size(), 16));
  return holds_any(to_lower(before), kLabelledCredentials) &&
         std::ranges::all_of(value, [](char c) { return is_letter(c) || c == ' '; });
}

bool CredentialNames::is_own(std::string_view name) const { return is_among(own_, name); }

bool CredentialNames::has_header(std::string_view name) const {
  return is_own(name) || is_among(kCredentialHeaders, name) ||
         std::ranges::any_of(kCredentialEndings,
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

bool CredentialNames::has_member(std::string_view name) const {
  // Services that echo a request give its headers as members.
  const bool may_be_header =
      name.find('-') != std::string_view::npos || equals_ignoring_case(name, "authorization");
  return lists(name) || (may_be_header && has_header(to_lower(name)));
}

bool CredentialNames::lists(std::string_view name) const {
  return is_own(name) || std::ranges::any_of(kCredentialMembers, [&](std::string_view known) {
           return is_same_name(known, name);
         });
}

bool CredentialNames::has_field(std::string_view name) const {
  // As in user[password].
  if (name.ends_with(']') && !is_own(name))
    name = name.substr(0, name.size() - 1).substr(name.rfind('[') + 1);
  return has_member(name) || is_among(kCredentialFields, name) || has_header(to_lower(name));
}

void CredentialNames::find_values(std::string_view text, TextKind kind,
                                  std::vector<TextSpan>& found) const {
  find_members(text, found);
  if (kind != TextKind::program) find_pairs(text, kind, found);
}

void CredentialNames::find_members(std::string_view text, std::vector<TextSpan>& found) const {
  // A number that is shorter is a count or a flag, whatever its name.
  constexpr std::size_t kShortestPin = 4;
  for (std::size_t at = text.find(':'); at < text.size(); at = text.find(':', at + 1)) {
    std::string_view name = trim(text.substr(0, at).substr(at - std::min(at, kLongestName)));
    if (!name.ends_with('"')) continue;
    name.remove_suffix(1);
    const std::size_t quote = name.rfind('"');
    if (quote == std::string_view::npos || !has_member(name.substr(quote + 1))) continue;
    const std::size_t start = text.find_first_not_of(kJsonSpace, at + 1);
    if (start >= text.size()) return;
    if (text[start] == '"') {
      for (at = start + 1; at < text.size() && text[at] != '"' && text[at] != '\n';) {
        at += text[at] == '\\' ? 2U : 1U;
      }
      found.push_back({start + 1, std::min(at, text.size())});
    } else if (const std::size_t end = text.find_first_not_of("0123456789", start);
               end < text.size() && end - start >= kShortestPin && text[end] != '.' &&
               !is_letter(text[end])) {
      found.push_back({start, end});
    }
  }
}

void CredentialNames::find_pairs(std::string_view text, TextKind kind,
                                 std::vector<TextSpan>& found) const {
  for (std::size_t at = text.find('='); at < text.size(); at = text.find('=', at + 1)) {
    std::size_t start = at;
    while (start > 0 && at - start < kLongestName &&
           std::string_view("?&#;=").find(text[start - 1]) == std::string_view::npos) {
      --start;
    }
    const bool is_pair =
        start == 0 || std::string_view("?&#;").find(text[start - 1]) != std::string_view::npos;
    if (!is_pair || !has_field(form_decode(text.substr(start, at - start)))) continue;
    const std::size_t end =
        kind == TextKind::other
            ? end_of_embedded_value(text, at + 1)
            : std::min(text.size(), text.find_first_of(kind == TextKind::form ? "&" : "&#", at));
    // In any other text it could be a comparison, an assignment or a template.
    const std::string_view value = part_of(text, {at + 1, end});
    const bool is_code =
        kind == TextKind::other &&
        (value.empty() || value.starts_with('=') || value.starts_with('{') ||
         value.starts_with("${") ||
         (start > 0 && text[start - 1] == ';' && !text.substr(0, start).ends_with("&amp;")));
    if (!is_code) found.push_back({at + 1, end});
    at = end - 1;
  }
}

}  // namespace exec_server
