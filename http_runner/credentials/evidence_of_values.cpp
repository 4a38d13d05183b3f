#include <array>
#include <set>

#include "http_runner/credentials/evidence.h"
#include "support/text.h"

namespace exec_server {
namespace {

bool is_vowel(char c) {
  return std::string_view("aeiouy").find(to_lower(c)) != std::string_view::npos;
}

bool is_hex(std::string_view value) {
  return value.find_first_not_of("0123456789abcdefABCDEF-") == std::string_view::npos;
}

// What the characters of a value are like, where words and chance differ.
struct Texture {
  explicit Texture(std::string_view value) {
    const auto kind = [](char c) {
      return is_digit(c) ? 1 : is_capital(c) ? 2 : is_letter(c) ? 3 : 0;
    };
    std::size_t run = 0;
    int before = 0;
    for (const char c : value) {
      const int now = kind(c);
      // A word may begin with a capital.
      if (before != 0 && now != 0 && before != now && !(before == 2 && now == 3)) ++changes;
      run = now == 0 ? 0 : run + 1;
      longest_run = std::max(longest_run, run);
      digits += now == 1 ? 1 : 0;
      letters += now > 1 ? 1 : 0;
      vowels += is_vowel(c) ? 1U : 0U;
      before = now;
    }
  }

  std::size_t changes = 0;  // between digits, capitals and small letters
  std::size_t longest_run = 0;
  std::size_t digits = 0;
  std::size_t letters = 0;
  std::size_t vowels = 0;
};

bool is_version_date_or_file(std::string_view value) {
  const std::string_view number =
      value.substr(std::min(value.find_first_not_of("^~<>=v"), value.size()));
  const std::vector<std::string_view> parts = split_at(number.substr(0, 12), '.');
  const bool is_version = parts.size() > 2 && parse_unsigned(parts[0]) && parse_unsigned(parts[1]);
  const bool is_date =
      value.size() > 9 && value[4] == '-' && value[7] == '-' && parse_unsigned(value.substr(0, 4));
  const std::string_view ending = value.substr(std::min(value.rfind('.'), value.size()));
  const bool is_file = ending.size() > 1 && ending.size() <= 5 && to_lower(ending) == ending &&
                       is_letter(ending[1]) &&
                       value.find_first_of("!#$&*^") == std::string_view::npos;
  return is_version || is_date || is_file;
}

bool has_another_meaning(std::string_view value) {
  return value.find_first_of(" \t\n") != std::string_view::npos ||
         value.find("://") != std::string_view::npos || is_version_date_or_file(value) ||
         is_public_address(value) ||
         std::ranges::any_of(std::array{"arn:", "github:", "npm:", "file:", "sha256:", "sha512-"},
                             [&](std::string_view start) { return value.starts_with(start); });
}

// A value cut into words, at capitals, digits and signs.
struct Spelling {
  explicit Spelling(std::string_view value) {
    for (std::size_t at = 0; at < value.size();) {
      const std::size_t start = at++;
      if (!is_letter(value[start]) && !is_digit(value[start])) continue;
      const auto goes_on = [&](char c) {
        if (is_digit(value[start])) return is_digit(c);
        return is_letter(c) &&
               (is_capital(c) == is_capital(value[at - 1]) || (at == start + 1 && !is_capital(c)));
      };
      while (at < value.size() && goes_on(value[at])) {
        ++at;
      }
      add(part_of(value, {start, at}));
    }
  }

  void add(std::string_view word) {
    std::size_t run = 0, longest = 0;
    for (const char c : word) {
      run = is_vowel(c) ? 0 : run + 1;
      longest = std::max(longest, run);
    }
    if (is_letter(word.front())) consonants = std::max(consonants, longest);
    ++words;
    characters += word.size();
    if (word.size() <= 2 || longest == word.size() || longest > 3) scraps += word.size();
  }

  std::size_t words = 0;
  std::size_t characters = 0;
  std::size_t scraps = 0;      // the characters of words that are very short or cannot be spoken
  std::size_t consonants = 0;  // the most in a row
};

}  // namespace

bool looks_random(std::string_view value, std::size_t shortest) {
  if (value.size() < shortest || has_another_meaning(value)) return false;
  const Texture texture(value);
  if (const Spelling spelling(value);
      texture.digits == 0 && 3 * spelling.scraps < spelling.characters)
    return false;
  const std::size_t characters = texture.digits + texture.letters;
  const bool lacks_vowels = texture.vowels * 10 < texture.letters * 3;
  return (texture.changes >= 3 && texture.changes * 6 >= value.size()) ||
         (is_hex(value) && characters >= 16 && texture.digits > 0) ||
         (texture.longest_run >= 16 && texture.changes >= 2 &&
          (texture.digits > 1 || lacks_vowels)) ||
         (texture.longest_run >= 20 && lacks_vowels);
}

bool may_be_random(std::string_view value) {
  constexpr std::size_t kShortest = 8, kMostConsonants = 5;
  if (looks_random(value, kShortest)) return true;
  const bool is_ascii = std::ranges::all_of(value, [](char c) { return c > ' ' && c <= '~'; });
  const bool is_pattern =
      holds_any(value, std::array{"a-z", "0-9"}) || std::set(value.begin(), value.end()).size() < 4;
  if (value.size() < kShortest || !is_ascii || is_pattern || has_another_meaning(value))
    return false;
  const Spelling spelling(value);
  return spelling.consonants > kMostConsonants ||
         (spelling.words >= 4 && Texture(value).changes > 0 &&
          5 * spelling.scraps >= 2 * spelling.characters);
}

bool looks_like_id(std::string_view value) {
  constexpr std::size_t kUuidSize = 36, kCommitSize = 40;
  for (std::size_t at = 0; at + kUuidSize <= value.size(); ++at) {
    const std::string_view part = value.substr(at, kUuidSize);
    if (part[8] == '-' && part[13] == '-' && part[18] == '-' && part[23] == '-' && is_hex(part))
      return true;
  }
  const std::string_view last = value.substr(value.find_last_of("/-") + 1);
  return is_hex(last) &&
         (last.size() == kCommitSize || (last.size() < value.size() && last.size() >= 64));
}

bool is_public_address(std::string_view value) {
  return value.size() == 42 && value.starts_with("0x") && is_hex(value.substr(2));
}

bool is_document(std::string_view value) {
  const std::size_t first = value.find_first_not_of("[{ \t\r\n");
  // With its escapes undone, the string that holds one seems to end at the first quote.
  return value.find_first_of("[{") == 0 && (first == std::string_view::npos || value[first] == '"');
}

bool is_placeholder(std::string_view value) {
  constexpr auto kSwitches =
      std::to_array<std::string_view>({"0", "1", "true", "false", "null", "none", "undefined"});
  if (value.empty() || is_listed(kSwitches, to_lower(value))) return true;
  if (value.size() > 2 && value.find_first_not_of(value.front()) == std::string_view::npos &&
      std::string_view("xX*.7").find(value.front()) != std::string_view::npos) {
    return true;
  }
  const bool is_template = (value.starts_with('<') && value.ends_with('>')) ||
                           (value.starts_with('[') && value.ends_with(']')) ||
                           ((value.starts_with('{') || value.starts_with("${")) &&
                            value.ends_with('}') && value.find('"') == std::string_view::npos);
  const std::string start = to_lower(value.substr(0, 5));
  return (is_template && !looks_random(value)) || start == "your_" || start == "your-" ||
         holds_any(value, std::array{"xxxxxxxx", "XXXXXXXX", "********"}) ||
         (value.starts_with('$') && value.size() > 3 &&
          std::ranges::all_of(value.substr(1), [](char c) { return is_capital(c) || c == '_'; }));
}

}  // namespace exec_server
