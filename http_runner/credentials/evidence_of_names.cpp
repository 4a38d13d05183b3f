#include <fmt/ranges.h>

#include <array>

#include "http_runner/credentials/evidence.h"
#include "support/text.h"

namespace exec_server {
namespace {

using Words = std::vector<std::string>;

// These also count at the end of a word, as in PGPASSWORD.
constexpr auto kSureEndings = std::to_array<std::string_view>(
    {"token", "secret", "password", "passwd", "passphrase", "passcode", "apikey", "credential",
     "credentials", "authorization", "cookie", "sshpass", "smtppass", "dbpass", "dbpwd",
     "secretkey", "accesskey", "privatekey", "privkey"});
constexpr auto kSureLastWords = std::to_array<std::string_view>(
    {"pass", "pwd", "pw", "passwords", "pat", "auth", "jwt", "creds", "secrets", "assertion",
     "jsessionid", "phpsessid", "authentication", "otp"});
// The challenge is no secret. It is as new in each run as its verifier, and must match as freely.
constexpr auto kSurePhrases = std::to_array<std::string_view>(
    {"api key",       "api keys",      "access key",    "access key id",  "secret key",
     "private key",   "master key",    "auth key",      "encryption key", "subscription key",
     "account key",   "functions key", "auth ident",    "amz signature",  "goog signature",
     "code verifier", "device code",   "saml response", "secret hash",    "honeycomb team",
     "code challenge"});
// These leave a name meaning what it meant without them, as in SecretString.
constexpr auto kIdleLastWords =
    std::to_array<std::string_view>({"value", "string", "binary", "data", "base", "confirmation",
                                     "confirm", "again", "new", "old"});
constexpr auto kVagueLastWords = std::to_array<std::string_view>(
    {"key", "keys", "session", "sessionid", "plaintext", "dsn", "webhook", "tokens"});
constexpr auto kLastWordsInUrls =
    std::to_array<std::string_view>({"sig", "signature", "sid", "code", "appid"});
// With these, a token may be a page's number, which tells two requests apart.
constexpr auto kVaguePhrases = std::to_array<std::string_view>(
    {"page token", "next token", "continuation token", "pagination token", "sync token",
     "skip token", "start token", "starting token", "resume token", "cursor token", "delta token",
     "secret id"});
constexpr auto kHarmlessPhrases = std::to_array<std::string_view>(
    {"public key", "pub key", "publishable key", "idempotency key", "cache key", "surrogate key",
     "partition key", "sort key", "row key", "object key", "socket key", "websocket key",
     "progress token", "max token", "stop token", "eos token", "bos token", "pad token",
     "unk token"});
// The value then tells of a credential, and is none.
constexpr auto kDescribingWords = std::to_array<std::string_view>(
    {"file",    "path",   "dir",  "url",   "uri",     "endpoint", "sock",   "command",  "cmd",
     "helper",  "name",   "var",  "type",  "limit",   "store",    "ttl",    "provider", "providers",
     "enabled", "length", "size", "count", "timeout", "address",  "expiry", "method"});

Words words_of(std::string_view name) {
  Words words;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (!is_letter(name[i])) continue;
    const bool is_before_small =
        i + 1 < name.size() && is_letter(name[i + 1]) && !is_capital(name[i + 1]);
    if (i == 0 || !is_letter(name[i - 1]) ||
        (is_capital(name[i]) && (!is_capital(name[i - 1]) || is_before_small))) {
      words.emplace_back();
    }
    words.back() += to_lower(name[i]);
  }
  return words;
}

bool has_sure_ending(const std::string& word) {
  return std::ranges::any_of(kSureEndings,
                             [&](std::string_view end) { return word.ends_with(end); });
}

bool ends_in_phrase(const Words& words, const auto& phrases) {
  const std::string text = fmt::format(" {}", fmt::join(words, " "));
  return std::ranges::any_of(phrases, [&](std::string_view phrase) {
    return text.ends_with(phrase) && text[text.size() - phrase.size() - 1] == ' ';
  });
}

}  // namespace

NameSays read_name(std::string_view name) {
  // With a slash it is a file or a package.
  if (name.find('/') != std::string_view::npos) return NameSays::nothing;
  Words words = words_of(name);
  while (words.size() > 1 && is_listed(kIdleLastWords, words.back())) {
    words.pop_back();
  }
  if (words.empty() || is_listed(kDescribingWords, words.back()) ||
      ends_in_phrase(words, kHarmlessPhrases)) {
    return NameSays::nothing;
  }
  const std::string& last = words.back();
  if (ends_in_phrase(words, kVaguePhrases)) return NameSays::perhaps;
  if (has_sure_ending(last) || is_listed(kSureLastWords, last) ||
      ends_in_phrase(words, kSurePhrases))
    return NameSays::surely;
  if (is_listed(kVagueLastWords, last)) return NameSays::perhaps;
  if (is_listed(kLastWordsInUrls, last)) return NameSays::only_in_url;
  const bool has_kind_of_key =
      holds_any(spell_name(name), std::array{"api key", "access key", "private key", "op session"});
  return has_kind_of_key || std::ranges::any_of(words, has_sure_ending) ? NameSays::in_passing
                                                                        : NameSays::nothing;
}

std::string spell_name(std::string_view name) {
  return fmt::to_string(fmt::join(words_of(name), " "));
}

bool is_named_credential(std::string_view name, std::string_view value) {
  const NameSays says = read_name(name);
  if (says == NameSays::nothing || is_placeholder(value)) return false;
  return says == NameSays::surely || says == NameSays::in_passing || looks_random(value);
}

bool is_credential_variable(std::string_view name, std::string_view value) {
  if (name == "PWD" || is_placeholder(value)) return false;
  const std::string capitals = to_upper(name);
  // Bundler's have a host in their names, and a webhook's address is its credential.
  const bool is_by_custom =
      capitals.ends_with("_KEY") || capitals.ends_with("_HEADERS") ||
      capitals.ends_with("WEBHOOK_URL") ||
      (capitals.starts_with("BUNDLE_") && capitals.find("__") != std::string::npos &&
       value.find(':') != std::string_view::npos);
  return is_by_custom || is_named_credential(name, value) ||
         without_credentials(value, "") != value;
}

}  // namespace exec_server
