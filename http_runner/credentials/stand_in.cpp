#include "http_runner/credentials/stand_in.h"

#include <array>
#include <random>

#include "http_runner/credentials/evidence.h"
#include "support/text.h"

namespace exec_server {
namespace {

struct Alphabet {
  std::string_view values;  // it serves the values that have only these
  std::string_view mark;
  std::string_view filler;  // also fit for base32 and base58
};

constexpr std::size_t kMarkSize = 7;
constexpr auto kAlphabets = std::to_array<Alphabet>({
    {"0123456789", "7272727", "0123456789"},
    {"0123456789abcdef", "dec0ded", "0123456789abcdef"},
    {"0123456789ABCDEF", "DEC0DED", "0123456789ABCDEF"},
    {"abcdefghijklmnopqrstuvwxyz", "redactq", "abcdefghjkmnpqrstvwxyz"},
    {"abcdefghijklmnopqrstuvwxyz0123456789", "redact7", "abcdefghjkmnpqrstvwxyz234567"},
    {"", "REDACT7", "ABCDEFGHJKMNPQRSTVWXYZ234567"},
});

bool is_uuid(std::string_view value) {
  return value.size() == 36 && value[8] == '-' && value[13] == '-' && value[18] == '-' &&
         value[23] == '-';
}

// Those that a client may split the value at. In a short one they are a part of the secret.
bool is_separator(std::string_view value, std::size_t at) {
  constexpr std::size_t kShortestWithParts = 24;
  const char c = value[at];
  if (c == '=') return value.size() % 4 == 0 && value.size() - at <= 2 && value.back() == '=';
  if (c == '-') return is_uuid(value);
  return value.size() >= kShortestWithParts &&
         (c == '.' || c == ':' || c == '|' || c == '\n' || c == '\r');
}

}  // namespace

std::string make_stand_in(std::string_view value, std::uint64_t seed) {
  const std::size_t prefix = size_of_key_prefix(value);
  std::string stand_in(value), secret;
  std::vector<std::size_t> places;
  for (std::size_t at = prefix; at < value.size(); ++at) {
    if (is_separator(value, at)) continue;
    places.push_back(at);
    secret += value[at];
  }
  const Alphabet& alphabet =
      *std::find_if(kAlphabets.begin(), kAlphabets.end() - 1, [&](const Alphabet& one) {
        return secret.find_first_not_of(one.values) == std::string::npos;
      });
  if (value.size() < kShortestMarkedStandIn)
    return std::string(value.size(), &alphabet == kAlphabets.data() ? '7' : '*');

  std::mt19937_64 random(seed);
  for (const std::size_t at : places) {
    stand_in[at] = alphabet.filler[random() % alphabet.filler.size()];
  }
  // Strict readers check a UUID's version and variant, and the spare bits of base64.
  if (is_uuid(value)) stand_in[14] = '4';
  if (is_uuid(value)) stand_in[19] = '8';
  if (stand_in.ends_with('=') && !places.empty()) stand_in[places.back()] = 'A';
  std::size_t start = 0;
  while (start + kMarkSize <= places.size() &&
         places[start + kMarkSize - 1] - places[start] >= kMarkSize) {
    ++start;
  }
  return stand_in.replace(start + kMarkSize <= places.size() ? places[start] : 0, kMarkSize,
                          alphabet.mark);
}

void find_stand_ins(std::string_view text, std::vector<TextSpan>& found) {
  for (const Alphabet& alphabet : kAlphabets) {
    for (std::size_t at = text.find(alphabet.mark); at < text.size();
         at = text.find(alphabet.mark, at)) {
      const std::size_t start = at;
      while (at < text.size() && (is_letter(text[at]) || is_digit(text[at]) || text[at] == '-')) {
        ++at;
      }
      // Inside a longer number or hash, it stands by chance.
      const bool is_inside = !alphabet.values.empty() && start > 0 && is_digit(text[start - 1]);
      if (!is_inside) found.push_back({start, at});
    }
  }
}

bool holds_stand_in(std::string_view text) {
  std::vector<TextSpan> found;
  find_stand_ins(text, found);
  return !found.empty();
}

// FNV-1a, since std::hash differs between libraries.
std::uint64_t mix_seed(std::uint64_t seed, std::string_view bytes) {
  seed ^= 0xCBF29CE484222325U;
  for (const char c : bytes) {
    seed = (seed ^ static_cast<unsigned char>(c)) * 0x100000001B3U;
  }
  return seed;
}

std::uint64_t mix_seed(std::uint64_t seed, std::uint64_t number) {
  return mix_seed(seed, std::to_string(number));
}

}  // namespace exec_server
