#include <array>

#include "http_runner/credentials/evidence.h"
#include "support/text.h"

namespace exec_server {
namespace {

// These also count at the end of a word, as in PGPASSWORD.
constexpr auto kSureEndings = std::to_array<std::string_view>(
    {"token", "secret", "password", "passwd", "passphrase", "apikey", "credential", "credentials",
     "authorization", "cookie", "sshpass", "smtppass"});
constexpr auto kSureLastWords = std::to_array<std::string_view>(
    {"pass", "pwd", "pat", "auth", "jwt", "creds", "secrets", "ident"});
constexpr auto kKindsOfKey = std::to_array<std::string_view>(
    {"api", "access", "private", "master", "auth", "encryption", "subscription", "account"});
constexpr auto kVagueWords =
    std::to_array<std::string_view>({"key", "keys", "sig", "signature", "session", "auth", "pass",
                                     "pat", "dsn", "webhook", "tokens"});
// The value then tells of a credential, and is none.
constexpr auto kDescribingWords = std::to_array<std::string_view>(
    {"file",    "path",   "dir",  "url",   "uri",     "endpoint", "sock",   "command",  "cmd",
     "helper",  "name",   "var",  "type",  "limit",   "store",    "ttl",    "provider", "providers",
     "enabled", "length", "size", "count", "timeout", "address",  "expiry", "method"});

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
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

bool is_switch(std::string_view value) {
  constexpr auto kSwitches = std::to_array<std::string_view>({"", "0", "1", "true", "false"});
  return is_listed(kSwitches, to_lower(value));
}

}  // namespace

NameSays read_name(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  if (words.empty() || is_listed(kDescribingWords, words.back())) return NameSays::nothing;
  // PWD alone is the shell's folder.
  if (is_listed(kSureLastWords, words.back()) && name != "PWD") return NameSays::surely;
  NameSays says = NameSays::nothing;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto ends = [&](std::string_view ending) { return words[i].ends_with(ending); };
    if (std::ranges::any_of(kSureEndings, ends) ||
        (words[i] == "key" && i > 0 && is_listed(kKindsOfKey, words[i - 1]))) {
      return NameSays::surely;
    }
    if (is_listed(kVagueWords, words[i])) says = NameSays::perhaps;
  }
  return says;
}

bool looks_random(std::string_view value) {
  constexpr std::size_t kShortest = 16;
  const auto kind = [](char c) {
    return is_digit(c) ? 1 : is_capital(c) ? 2 : is_letter(c) ? 3 : 0;
  };
  std::size_t changes = 0;
  for (std::size_t i = 1; i < value.size(); ++i) {
    const int before = kind(value[i - 1]), now = kind(value[i]);
    // A word may begin with a capital.
    if (before != 0 && now != 0 && before != now && !(before == 2 && now == 3)) ++changes;
  }
  return value.size() >= kShortest && changes >= 3 && changes * 6 >= value.size();
}

bool is_named_credential(std::string_view name, std::string_view value) {
  const NameSays says = read_name(name);
  return says == NameSays::surely ? !is_switch(value)
                                  : says == NameSays::perhaps && looks_random(value);
}

bool is_credential_variable(std::string_view name, std::string_view value) {
  const bool is_key = to_upper(name).ends_with("_KEY") && !is_switch(value);
  return is_key || is_named_credential(name, value) || without_credentials(value, "") != value;
}

}  // namespace exec_server
