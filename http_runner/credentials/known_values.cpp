#include "http_runner/credentials/known_values.h"

#include <utility>

#include "protocol/base64.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr std::size_t kLongestValue = 16 * kKiB;
constexpr std::size_t kMostRemembered = 64 * kMiB;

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
  insert(replace_all(to_base64(value), "=", ""), 0);
  insert(to_base64url(value), 0);
  return true;
}

void KnownValues::insert(std::string_view form, std::size_t label_size) {
  constexpr std::size_t kOverhead = 96;
  if (size_ <= 2 * kMostRemembered && forms_.add(form, label_size))
    size_ += form.size() + kOverhead;
}

void KnownValues::make_room() {
  if (size_ > kMostRemembered) *this = {};
}

void KnownValues::find(std::string_view text, std::vector<TextSpan>& found) const {
  for (TextSpan last; const auto span = forms_.find_next(text, last.end, is_whole_value);) {
    last = found.emplace_back(*span);
  }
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
