#include "http_runner/recording/record/known_values.h"

#include "http_runner/recording/entry.h"
#include "protocol/base64.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::recording {
namespace {

constexpr std::size_t kLongestValue = 16 * kKiB;
constexpr std::size_t kMostRemembered = 64 * kMiB;

std::size_t hash_of_start(const char* text) {
  std::uint64_t start = 0;
  std::memcpy(&start, text, sizeof start);
  return (start * 0x9E3779B97F4A7C15U) >> 44U;  // 20 bits
}

bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; }

bool is_whole_value(std::string_view text, std::size_t start, std::size_t size) {
  const std::string_view value = text.substr(start, size);
  const std::string_view before = text.substr(0, start);
  const std::string_view after = text.substr(start + size);
  const bool is_number = std::ranges::all_of(value, is_digit);
  if (size >= KnownValues::kUnmistakable && !is_number) return true;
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

}  // namespace

bool KnownValues::add(std::string_view value, std::size_t label_size) {
  if (value.size() - label_size < kShortest || value.size() > kLongestValue) return false;
  // These come back from a client to which a recording was replayed.
  if (value.find(kRedacted) != std::string_view::npos ||
      value.find_first_not_of('*') == std::string_view::npos)
    return false;
  insert(value, label_size);
  if (label_size > 0) return true;
  insert(replace_all(value, " ", "+"), 0);
  std::string base64 = to_base64(value);
  base64.erase(base64.find_last_not_of('=') + 1);
  insert(base64, 0);
  insert(replace_all(replace_all(base64, "+", "-"), "/", "_"), 0);
  return true;
}

void KnownValues::insert(std::string_view form, std::size_t label_size) {
  constexpr std::size_t kOverhead = 96;
  if (size_ > 2 * kMostRemembered || !forms_.emplace(form, label_size).second) return;
  size_ += form.size() + kOverhead;
  starts_[hash_of_start(form.data())] = true;
}

void KnownValues::make_room() {
  if (size_ > kMostRemembered) *this = {};
}

void KnownValues::find(std::string_view text, std::vector<TextSpan>& found) const {
  for (std::size_t at = 0; !forms_.empty() && at + kShortest <= text.size();) {
    const TextSpan span =
        starts_[hash_of_start(text.data() + at)] ? longest_at(text, at) : TextSpan();
    if (span.end > 0) found.push_back(span);
    at = std::max(span.end, at + 1);
  }
}

// A form that starts a text sorts before it, and whatever lies between the two starts the same.
TextSpan KnownValues::longest_at(std::string_view text, std::size_t at) const {
  for (std::string_view rest = text.substr(at); rest.size() >= kShortest;) {
    const auto next = forms_.upper_bound(rest);
    if (next == forms_.begin()) break;
    const auto& [form, label_size] = *std::prev(next);
    const auto shared =
        static_cast<std::size_t>(std::ranges::mismatch(form, rest).in1 - form.begin());
    if (shared == form.size() && is_whole_value(text, at, shared))
      return {at + label_size, at + shared};
    rest = rest.substr(0, shared == form.size() ? shared - 1 : shared);
  }
  return {};
}

}  // namespace exec_server::recording
