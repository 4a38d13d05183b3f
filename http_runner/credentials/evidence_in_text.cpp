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
    {"ya29.c.", 20},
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
    {"hooks.slack.com/services/", 8, true},
    {"discord.com/api/webhooks/", 30, true},
});

constexpr std::string_view kValueEnds = " \t\r\n\"<>";

bool is_key_character(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; }

std::size_t end_of_key(std::string_view text, std::size_t at, std::string_view also = "") {
  while (at < text.size() && (is_key_character(text[at]) || also.find(text[at]) < also.size())) {
    ++at;
  }
  return at;
}

// The size of what stands before the signature; 0 if no JWT starts the text.
std::size_t size_of_jwt_claims(std::string_view text) {
  if (!text.starts_with("eyJ")) return 0;
  const std::size_t head_end = end_of_key(text, 0);
  if (!text.substr(head_end).starts_with(".eyJ")) return 0;
  const std::size_t claims_end = end_of_key(text, head_end + 1);
  return text.substr(claims_end).starts_with('.') &&
                 end_of_key(text, claims_end + 1) > claims_end + 1
             ? claims_end + 1
             : 0;
}

// The longest prefix wins, as sk-ant- does over sk-.
const KeyShape* shape_of_key(std::string_view text) {
  const KeyShape* found = nullptr;
  for (const KeyShape& shape : kKeyShapes) {
    if (shape.prefix.front() != text.front() || !text.starts_with(shape.prefix)) continue;
    const std::string_view rest = part_of(
        text, {shape.prefix.size(),
               end_of_key(text, shape.prefix.size(), shape.prefix.ends_with('/') ? "/" : "")});
    // Manuals have keys such as ghp_xxxx.
    const bool fits = rest.size() >= shape.shortest_rest && !is_placeholder(rest) &&
                      !rest.ends_with("EXAMPLE") && (!shape.must_look_random || looks_random(rest));
    if (fits && (found == nullptr || shape.prefix.size() > found->prefix.size())) found = &shape;
  }
  return found;
}

std::optional<Shape> shape_at(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at);
  if (const std::size_t claims = size_of_jwt_claims(rest))
    return Shape{{at, end_of_key(text, at + claims)}, "a JWT"};
  // A Telegram bot's token has its number before it.
  if (at > 1 && text[at - 1] == ':' && is_digit(text[at - 2]) && rest.starts_with("AA") &&
      end_of_key(rest, 0) == 35) {
    return Shape{{at, at + 35}, "a bot's token"};
  }
  const KeyShape* shape = shape_of_key(rest);
  if (shape == nullptr) return std::nullopt;
  const std::size_t secret = at + shape->prefix.size();
  if (shape->prefix.ends_with('/'))
    return Shape{{secret, end_of_key(text, secret, "/")}, "a webhook's address"};
  // These have several parts.
  std::size_t end = end_of_key(text, secret, shape->prefix.ends_with('.') ? "." : "");
  while (text[end - 1] == '.') {
    --end;
  }
  return Shape{{at, end}, "a well-known kind of key"};
}

void find_private_keys(std::string_view text, std::vector<Shape>& found) {
  constexpr std::string_view kBegin = "-----BEGIN ", kDashes = "-----";
  constexpr std::size_t kLongestLabel = 40, kShortestKey = 32;
  for (std::size_t at = text.find(kBegin); at < text.size(); at = text.find(kBegin, at + 1)) {
    const std::string_view label = text.substr(at + kBegin.size(), kLongestLabel);
    if (label.find("PRIVATE KEY") >= label.find(kDashes) ||
        label.find(kDashes) == std::string_view::npos)
      continue;
    const std::size_t start = std::min(
        text.find_first_not_of(" \r\n", at + kBegin.size() + label.find(kDashes) + kDashes.size()),
        text.size());
    // A program that reads keys has the first line too, but no base64 after it.
    std::size_t end = start;
    while (!text.substr(end).starts_with(kDashes) && end < text.size() &&
           end_of_key(text.substr(0, end + 1), end, "+/=:, \r\n") > end) {
      ++end;
    }
    const std::string_view key = trim(part_of(text, {start, end}));
    const auto is_base64 = [](std::string_view line) { return looks_random(line, kShortestKey); };
    if (std::ranges::any_of(split_list(replace_all(key, " ", "\n"), '\n'), is_base64))
      found.push_back({{start, start + key.size()}, "a private key"});
    at = std::max(at, end - 1);
  }
}

// What stands between "://" at `mark` and an @. Empty if that is no login.
TextSpan login_at(std::string_view text, std::size_t mark) {
  constexpr std::size_t kLongestLogin = 4096;
  const bool is_http =
      text.substr(0, mark).ends_with("http") || text.substr(0, mark).ends_with("https");
  std::string_view url = text.substr(mark + 3, kLongestLogin);
  url = url.substr(0, url.find_first_of(kValueEnds));
  url = url.substr(0, url.find("://"));
  std::string_view authority = url.substr(0, url.find('/'));
  // People leave a slash in a password unescaped.
  const std::size_t colon = authority.rfind(':');
  if (colon < authority.size() && authority.find_first_of("@[{$") == std::string_view::npos &&
      !parse_unsigned(authority.substr(colon + 1))) {
    authority = url;
  }
  const std::size_t at = authority.rfind('@');
  // Over HTTP, a name alone is often a token. Elsewhere, as in ssh://git@host, it is a name.
  return at < authority.size() && (is_http || authority.find(':') < at)
             ? TextSpan{mark + 3, mark + 3 + at}
             : TextSpan();
}

// Manuals and tests are full of user:pass.
bool is_example_password(std::string_view password) {
  constexpr std::size_t kLongestShortWord = 6, kLongestShortNumber = 4;
  const bool is_words =
      std::ranges::all_of(password, [](char c) { return is_letter(c) || c == '_' || c == '-'; });
  const bool names_itself =
      holds_any(to_lower(password), std::array{"pass", "pwd", "secret", "token", "key"});
  return is_placeholder(password) || password.size() <= kLongestShortNumber ||
         password.find_first_of("{}[]()\\`") != std::string_view::npos ||
         (is_words && !looks_random(password) &&
          (password.size() <= kLongestShortWord || names_itself));
}

void find_passwords(std::string_view text, std::vector<Shape>& found) {
  for (std::size_t mark = text.find("://"); mark < text.size(); mark = text.find("://", mark + 3)) {
    const TextSpan login = login_at(text, mark);
    const std::size_t colon =
        login.start + std::min(part_of(text, login).find(':'), login.end - login.start);
    if (looks_random(part_of(text, {login.start, colon})))
      found.push_back({{login.start, colon}, "a token in a URL"});
    if (colon < login.end && !is_example_password(part_of(text, {colon + 1, login.end})))
      found.push_back({{colon + 1, login.end}, "a URL's password"});
  }
}

// As in NAME=VALUE, `name: value` and "name": "value".
void find_assignments(std::string_view text, std::vector<TextSpan>& found) {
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

// As in `--token VALUE`, `-u user:password` and user:password@host, which has no scheme.
void find_arguments(std::string_view text, std::vector<TextSpan>& found) {
  std::string_view before;
  for (const std::string_view word : split_list(text, ' ')) {
    const auto start = static_cast<std::size_t>(word.data() - text.data());
    const std::size_t at = word.rfind('@'),
                      sign = word.substr(0, at).find_last_of(word.starts_with("jdbc:") ? "/" : ":");
    const bool has_login = at < word.size() && sign + 1 < at && sign > 0 && sign < at &&
                           word.find("//") > at &&
                           !holds_any(word, std::array{"@sha", "npm:", "jsr:", "mailto:", ":/"});
    if (has_login) found.push_back({start + sign + 1, start + at});
    const bool is_user = (before == "-u" || before == "--user") &&
                         word.find(':') != std::string_view::npos && !is_digit(word.front());
    if (is_user || (before.starts_with("--") && before.find('=') == std::string_view::npos &&
                    !word.starts_with('-') && is_named_credential(before, word))) {
      found.push_back({start, start + word.size()});
    }
    before = word;
  }
}

std::string without_logins(std::string_view text) {
  std::string kept;
  std::size_t done = 0;
  for (std::size_t mark = text.find("://"); mark < text.size(); mark = text.find("://", mark + 3)) {
    const TextSpan login = login_at(text, mark);
    if (login.end == 0) continue;
    kept += part_of(text, {done, login.start});
    done = login.end + 1;
  }
  return kept.append(text.substr(done));
}

}  // namespace

void find_shapes(std::string_view text, std::vector<Shape>& found) {
  find_private_keys(text, found);
  find_passwords(text, found);
  for (std::size_t at = 0; at < text.size(); at = end_of_key(text, at) + 1) {
    if (!is_letter(text[at])) continue;
    if (const auto shape = shape_at(text, at)) at = found.emplace_back(*shape).span.end - 1;
  }
}

std::size_t size_of_key_prefix(std::string_view key) {
  if (key.starts_with("0x")) return 2;
  const KeyShape* shape = key.empty() ? nullptr : shape_of_key(key);
  return shape != nullptr ? shape->prefix.size() : 0;
}

TextSpan secret_part(std::string_view value) {
  std::size_t start = 0;
  for (const std::string_view scheme : {"bearer ", "basic ", "token ", "dpop "}) {
    if (equals_ignoring_case(value.substr(0, scheme.size()), scheme) &&
        value.size() > scheme.size())
      start = scheme.size();
  }
  // Many services have a scheme of their own. A public key begins with its kind.
  constexpr std::size_t kLongestScheme = 24;
  if (const std::size_t space = value.substr(0, kLongestScheme).find(' ');
      start == 0 && space == end_of_key(value, 0) &&
      !holds_any(value.substr(0, space), std::array{"ssh-", "ecdsa-"}) &&
      !may_be_random(value.substr(0, space)) && may_be_random(value.substr(space + 1)))
    start = space + 1;
  return {start + size_of_jwt_claims(value.substr(start)), value.size()};
}

std::string without_credentials(std::string_view text, std::string_view stand_in) {
  const std::string plain = without_logins(text);
  std::vector<TextSpan> spans;
  std::vector<Shape> shapes;
  find_shapes(plain, shapes);
  std::ranges::transform(shapes, std::back_inserter(spans), &Shape::span);
  find_assignments(plain, spans);
  find_arguments(plain, spans);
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
