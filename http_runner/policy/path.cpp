#include "http_runner/policy/path.h"

#include <algorithm>

#include "protocol/url.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

constexpr int kMaxDecodings = 3;

bool may_separate(char c) {
  return c == '/' || c == '\\' || c == ';' || static_cast<unsigned char>(c) < ' ';
}

bool has_escape(std::string_view text) {
  return text.find('%') != std::string_view::npos && percent_decode(text) != text;
}

// Overlong UTF-8, %uXXXX, and the characters that Unicode normalisation makes dots or slashes.
bool may_hide_punctuation(std::string_view text) {
  const auto is_plain = [](char c) { return c != '%' && (c & 0x80) == 0; };
  if (std::all_of(text.begin(), text.end(), is_plain)) return false;
  for (const std::string_view odd :
       {"%u00", "%U00", "\u2024", "\u2025", "\uFE52", "\uFE68", "\uFF0E", "\uFF0F", "\uFF3C"}) {
    if (text.find(odd) != std::string_view::npos) return true;
  }
  return !is_utf8(text);
}

bool has_two_readings(std::string_view decoded) {
  // Windows drops trailing dots and spaces, and a proxy that decodes may then cut at ? or #.
  const std::string_view stem = decoded.substr(0, decoded.find_first_of("?#"));
  return stem.find_first_not_of(". ") == std::string_view::npos ||
         std::any_of(decoded.begin(), decoded.end(), may_separate) || has_escape(decoded) ||
         may_hide_punctuation(decoded);
}

bool begins_with(const std::vector<std::string>& items, const std::vector<std::string>& prefix) {
  return items.size() >= prefix.size() && std::equal(prefix.begin(), prefix.end(), items.begin());
}

}  // namespace

Result<Path> Path::parse_prefix(std::string_view text) {
  if (!text.starts_with('/')) return Error{"a path must start with /"};
  if (text.find('*') != std::string_view::npos) {
    return Error{"a path is a prefix and has no wildcards: /repos/ covers all that is below it"};
  }
  if (text.find_first_of("?#") != std::string_view::npos) {
    return Error{"a path has no query or fragment"};
  }
  const auto url = parse_url("http://host" + std::string(text));
  if (!url) return Error{url.error().message};
  return Path(url->path);
}

Path::Path(std::string_view canonical) {
  std::string_view rest = canonical.substr(1);
  while (!rest.empty()) {
    const std::size_t end = std::min(rest.find('/'), rest.size());
    segments_.push_back(percent_decode(rest.substr(0, end)));
    if (has_two_readings(segments_.back())) ambiguous_end_ = segments_.size();
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  split_into_words(std::string(canonical));
}

void Path::split_into_words(std::string text) {
  for (int count = 0; count < kMaxDecodings && has_escape(text); ++count) {
    text = percent_decode(text);
  }
  is_unreadable_ = has_escape(text) || may_hide_punctuation(text);
  for (char& c : text) {
    c = may_separate(c) || c == '?' || c == '#' ? '/' : to_lower(c);
  }
  for (std::string_view word : split_list(text, '/')) {
    word = word.substr(0, word.find_last_not_of(". ") + 1);
    if (!word.empty()) words_.emplace_back(word);
  }
}

bool Path::is_surely_under(const Path& prefix) const {
  // What the prefix itself spells out is the operator's choice, such as /projects/acme%2Fapp.
  return ambiguous_end_ <= prefix.segments_.size() && begins_with(segments_, prefix.segments_);
}

bool Path::may_be_under(const Path& prefix) const {
  if (is_unreadable_) return true;
  if (!is_ambiguous()) return begins_with(words_, prefix.words_);
  // Any reading drops some words and keeps the others in order.
  auto next = words_.begin();
  for (const std::string& word : prefix.words_) {
    next = std::find(next, words_.end(), word);
    if (next == words_.end()) return false;
    ++next;
  }
  return true;
}

}  // namespace exec_server::policy
