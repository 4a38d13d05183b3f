#include <array>

#include "http_runner/credentials/evidence.h"
#include "support/text.h"

namespace exec_server {
namespace {

struct KeyShape {
  std::string_view prefix;
  std::size_t shortest_rest;
  bool must_look_random = false;  // names and words begin so too
};

constexpr auto kKeyShapes = std::to_array<KeyShape>({
    {"AKIA", 16},
    {"ASIA", 16, true},
    {"AIza", 30},
    {"ya29.", 20},
    {"GOCSPX-", 20},
    {"ghp_", 30},
    {"gho_", 30},
    {"ghu_", 30},
    {"ghs_", 30},
    {"ghr_", 30},
    {"github_pat_", 30},
    {"glpat-", 20},
    {"xoxb-", 20},
    {"xoxp-", 20},
    {"xoxa-", 20},
    {"xapp-", 20},
    {"sk-", 20, true},
    {"sk-ant-", 20},
    {"sk-proj-", 20},
    {"sk_live_", 16},
    {"sk_test_", 16},
    {"rk_live_", 16},
    {"whsec_", 20},
    {"hvs.", 20},
    {"npm_", 36, true},
    {"pypi-AgE", 30},
    {"hf_", 30, true},
    {"dckr_pat_", 20},
    {"dop_v1_", 30},
    {"shpat_", 30},
    {"SG.", 20, true},
    {"AGE-SECRET-KEY-", 30},
    {"hooks.slack.com/services/", 8},
});

constexpr std::string_view kValueEnds = " \t\r\n\"'<>";

bool is_key_character(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; }

std::size_t end_of_key(std::string_view text, std::size_t at, std::string_view also = "") {
  while (at < text.size() && (is_key_character(text[at]) || also.find(text[at]) < also.size())) {
    ++at;
  }
  return at;
}

std::optional<TextSpan> shape_at(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at);
  if (rest.starts_with("eyJ")) {
    const std::size_t head_end = end_of_key(text, at);
    if (!text.substr(head_end).starts_with(".eyJ")) return std::nullopt;
    const std::size_t claims_end = end_of_key(text, head_end + 1);
    if (!text.substr(claims_end).starts_with('.')) return std::nullopt;
    return TextSpan{claims_end + 1, end_of_key(text, claims_end + 1)};
  }
  for (const auto& [prefix, shortest_rest, must_look_random] : kKeyShapes) {
    if (!rest.starts_with(prefix)) continue;
    const TextSpan key{at, end_of_key(text, at + prefix.size(), prefix.ends_with('/') ? "/" : "")};
    const std::string_view tail = part_of(text, key).substr(prefix.size());
    if (tail.size() >= shortest_rest && (!must_look_random || looks_random(tail))) return key;
  }
  return std::nullopt;
}

void find_private_keys(std::string_view text, std::vector<TextSpan>& found) {
  constexpr std::string_view kMark = "PRIVATE KEY";
  for (std::size_t at = text.find("-----BEGIN "); at < text.size();
       at = text.find("-----BEGIN ", at + 1)) {
    const std::size_t dashes = text.find("-----", at + 5);
    if (dashes >= text.size()) return;
    if (part_of(text, {at, dashes}).find(kMark) == std::string_view::npos) continue;
    at = std::min(text.find("-----END ", dashes), text.size());
    found.push_back({dashes + 5, at});
  }
}

// As in NAME=VALUE, `name: value` and "name": "value".
void find_named_values(std::string_view text, std::vector<TextSpan>& found) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t name_end = end_of_key(text, at);
    const std::string_view name = part_of(text, {at, name_end});
    at = name_end;
    const std::size_t sign = text.find_first_not_of("\"'", name_end);
    if (name.empty() || sign >= text.size()) continue;
    const bool is_scheme =
        equals_ignoring_case(name, "bearer") || equals_ignoring_case(name, "basic");
    if (is_scheme ? text[sign] != ' ' : text[sign] != '=' && text[sign] != ':') continue;
    if (!is_scheme && read_name(name) == NameSays::nothing) continue;
    const std::size_t start = text.find_first_not_of(" \"'", sign + 1);
    if (start >= text.size()) return;
    const TextSpan span{start, std::min(text.find_first_of(" \t\r\n\"'<>&;,", start), text.size())};
    // Prose has colons too.
    const bool is_assignment = text[sign] == '=' || sign != name_end;
    const std::string_view value = part_of(text, span);
    if (is_assignment ? is_named_credential(name, value) : looks_random(value)) {
      found.push_back(span);
      at = span.end;
    }
  }
}

std::string without_logins(std::string_view text) {
  std::string kept;
  for (std::size_t mark = 0; (mark = text.find("://")) < text.size();) {
    const bool is_http =
        text.substr(0, mark).ends_with("http") || text.substr(0, mark).ends_with("https");
    kept += text.substr(0, mark + 3);
    text.remove_prefix(mark + 3);
    const std::string_view url =
        text.substr(0, std::min(text.find_first_of(kValueEnds), text.find("://")));
    std::string_view authority = url.substr(0, url.find('/'));
    // People leave a slash in a password unescaped.
    const std::size_t colon = authority.rfind(':');
    if (colon < authority.size() && authority.find_first_of("@[") == std::string_view::npos &&
        !parse_unsigned(authority.substr(colon + 1))) {
      authority = url;
    }
    const std::size_t at = authority.rfind('@');
    // Over HTTP, a name alone is often a token. Elsewhere, as in ssh://git@host, it is a name.
    if (at < authority.size() && (is_http || authority.find(':') < at)) text.remove_prefix(at + 1);
  }
  return kept.append(text);
}

}  // namespace

void find_shapes(std::string_view text, std::vector<TextSpan>& found) {
  find_private_keys(text, found);
  for (std::size_t at = 0; at < text.size(); at = end_of_key(text, at) + 1) {
    if (const auto span = shape_at(text, at); span && span->end > span->start)
      found.push_back(*span);
  }
}

std::string without_credentials(std::string_view text, std::string_view stand_in) {
  const std::string plain = without_logins(text);
  std::vector<TextSpan> spans;
  find_shapes(plain, spans);
  find_named_values(plain, spans);
  std::ranges::sort(spans, {}, &TextSpan::start);
  std::string result;
  std::size_t done = 0;
  for (const TextSpan& span : spans) {
    if (span.start >= done) result.append(part_of(plain, {done, span.start})).append(stand_in);
    done = std::max(done, span.end);
  }
  return result.append(plain, done);
}

}  // namespace exec_server
