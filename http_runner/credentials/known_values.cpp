#include "http_runner/credentials/known_values.h"

#include <utility>

#include "http_runner/credentials/evidence.h"
#include "protocol/base64.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

// A value of this length does not stand by chance, so it counts also inside a longer word.
constexpr std::size_t kUnmistakable = 16;
constexpr std::size_t kLongestValue = 16 * kKiB;
constexpr std::size_t kMostRemembered = 64 * kMiB;

bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; }

bool is_whole_value(std::string_view text, std::size_t start, std::size_t size) {
  const std::string_view value = text.substr(start, size);
  const std::string_view before = text.substr(0, start);
  const std::string_view after = text.substr(start + size);
  const bool is_number = std::ranges::all_of(value, is_digit);
  if (size >= kUnmistakable && !is_number) return true;
  if ((!before.empty() && is_word_character(before.back())) ||
      (!after.empty() && is_word_character(after.front())))
    return false;
  if (is_number) {
    const bool is_fraction =
        before.size() > 1 && before.back() == '.' && is_digit(before[before.size() - 2]);
    return !is_fraction && !(after.size() > 1 && after[0] == '.' && is_digit(after[1]));
  }
  // A plain word that names a member or a field does so by chance.
  const bool is_word = std::ranges::all_of(value, [](char c) { return is_letter(c) || c == '_'; });
  const bool is_member =
      before.ends_with('"') && after.starts_with('"') && trim(after.substr(1, 16)).starts_with(':');
  return !is_word || !(is_member || after.starts_with('='));
}

// Calls `take` with each long run of letters and digits that is no plain word.
template <typename Take>
void for_each_long_word(std::string_view text, const Take& take) {
  constexpr std::size_t kShortestWord = 12;
  for (std::size_t at = 0; at < text.size(); ++at) {
    // The letters of an escape are no part of the word that follows it.
    if (text[at] == '%' && hex_at(text, at + 1, 2)) {
      at += 2;
    } else if (text[at] == '\\') {
      at += text.substr(at + 1).starts_with('u') ? 5U : 1U;
    } else {
      const std::size_t start = at;
      while (at < text.size() && (is_letter(text[at]) || is_digit(text[at]))) {
        ++at;
      }
      const std::string_view word = part_of(text, {start, at});
      if (word.size() >= kShortestWord &&
          (std::ranges::any_of(word, is_digit) || looks_random(word)))
        take(word);
      if (at > start) --at;
    }
  }
}

}  // namespace

KnownValues::Value& KnownValues::add(std::string_view value, std::string_view label,
                                     const Sighting& first) {
  constexpr std::size_t kOverhead = 256;
  const auto [place, is_new] =
      values_.try_emplace(std::string(value), Value{std::string(label), first});
  if (is_new) size_ += 6 * value.size() + kOverhead;
  if (is_new) ++news_;
  return place->second;
}

void KnownValues::count_anywhere(std::string_view value) {
  Value* known = lookup(value);
  if (known == nullptr || value.size() < kShortest || value.size() > kLongestValue ||
      size_ > 2 * kMostRemembered || std::exchange(known->counts_anywhere, true)) {
    return;
  }
  ++news_;
  for (const std::string& form : {std::string(value), replace_all(value, " ", "+"),
                                  replace_all(to_base64(value), "=", ""), to_base64url(value)}) {
    forms_.add(form);
    // Whoever sends another form has made it, so in replay it is not the stand-in.
    add(form, known->label, {});
  }
}

KnownValues::Value* KnownValues::lookup(std::string_view value) {
  const auto found = values_.find(value);
  return found != values_.end() ? &found->second : nullptr;
}

void KnownValues::make_room() {
  if (size_ <= kMostRemembered) return;
  values_.clear();
  stand_ins_.clear();
  forms_ = TextSet(kShortest);
  size_ = 0;
}

const std::string& KnownValues::stand_in_for(std::string_view text, Value& value) {
  constexpr std::uint64_t kMostTries = 64;
  for (std::uint64_t tries = 0; value.stand_in.empty() && tries <= kMostTries; ++tries) {
    std::string made = make_stand_in(text, mix_seed(value.first.seed, tries));
    if (stand_ins_.insert(made).second || tries == kMostTries) value.stand_in = std::move(made);
  }
  return value.stand_in;
}

void KnownValues::find(std::string_view text, std::vector<TextSpan>& found) const {
  for (TextSpan last; const auto span = forms_.find_next(text, last.end, is_whole_value);) {
    last = found.emplace_back(*span);
  }
}

void Sightings::add(std::string_view text, Sighting sighting) {
  constexpr std::size_t kMostWords = 1'000'000;
  if (text.substr(0, kKiB).find('\0') != std::string_view::npos) return;
  if (by_hash_.size() >= kMostWords) by_hash_.clear();
  for_each_long_word(text, [&](std::string_view word) {
    if (sighting.is_from_origin) sighting.seed = mix_seed(sighting.seed, 1);
    if (by_hash_.size() < 2 * kMostWords)
      by_hash_.emplace(std::hash<std::string_view>()(word), sighting);
  });
}

std::optional<Sighting> Sightings::of(std::string_view value) const {
  std::string_view longest;
  for_each_long_word(value, [&](std::string_view word) {
    if (word.size() > longest.size()) longest = word;
  });
  const auto found = by_hash_.find(std::hash<std::string_view>()(longest));
  return found != by_hash_.end() ? std::optional(found->second) : std::nullopt;
}

std::string hide_secrets(std::string_view text, const TextSet& secrets) {
  std::vector<TextSpan> spans;
  secrets.find_all(text, spans);
  std::string result;
  std::size_t done = 0;
  for (const TextSpan span : spans) {
    result.append(part_of(text, {std::exchange(done, span.end), span.start})).append(kRedacted);
  }
  return result.append(text.substr(done));
}

}  // namespace exec_server
