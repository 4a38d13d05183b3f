#include "http_runner/policy/path.h"

#include <algorithm>

#include "protocol/url.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

constexpr int kMaxDecodings = 3;

bool is_control(char c) { return static_cast<unsigned char>(c) < ' '; }

bool may_separate(char c) { return c == '/' || c == '\\' || c == ';' || is_control(c); }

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

std::string decode_fully(std::string_view text) {
  std::string decoded(text);
  for (int count = 0; count < kMaxDecodings && has_escape(decoded); ++count) {
    decoded = percent_decode(decoded);
  }
  return decoded;
}

// Whether it is empty or dots to some origin. Windows drops trailing dots and spaces, and a proxy
// that decodes may then cut at ? or #.
bool may_be_dots(std::string_view piece) {
  return piece.substr(0, piece.find_first_of("?#")).find_first_not_of(". ") ==
         std::string_view::npos;
}

}  // namespace

Result<Path> Path::parse_prefix(std::string_view text) {
  if (!text.starts_with('/')) return Error{"a path must start with /"};
  for (const std::string_view segment : split_at(text, '/')) {
    if (segment == "*" || segment.find('*') == std::string_view::npos) continue;
    return Error{
        "* stands for one whole segment, as in /repos/*/issues, and a path covers all that is "
        "below it already"};
  }
  if (text.find_first_of("?#") != std::string_view::npos) {
    return Error{"a path has no query or fragment"};
  }
  const auto url = parse_url("http://host" + std::string(text));
  if (!url) return Error{url.error().message};
  return Path(url->path, true);
}

Path::Path(std::string_view canonical) : Path(canonical, false) {}

Path::Path(std::string_view canonical, bool is_prefix) {
  std::vector<std::string_view> parts = split_at(canonical.substr(1), '/');
  if (!parts.empty() && parts.back().empty()) parts.pop_back();
  for (const std::string_view part : parts) {
    segments_.push_back(percent_decode(part));
    if (is_prefix && part == "*") {
      kinds_.push_back(SegmentKind::wildcard);
      words_.emplace_back();
      continue;
    }
    kinds_.push_back(kind_of(segments_.back()));
    is_ambiguous_ |= kinds_.back() != SegmentKind::plain;
    add_words(part);
  }
}

Path::SegmentKind Path::kind_of(std::string_view decoded) {
  if (decoded == "." || decoded == "..")
    return decoded == "." ? SegmentKind::dot : SegmentKind::dots;
  if (!may_be_dots(decoded) && std::none_of(decoded.begin(), decoded.end(), may_separate) &&
      !has_escape(decoded) && !may_hide_punctuation(decoded)) {
    return SegmentKind::plain;
  }
  std::string text = decode_fully(decoded);
  if (has_escape(text) || may_hide_punctuation(text) ||
      std::any_of(text.begin(), text.end(), is_control)) {
    return SegmentKind::climbing;
  }
  std::replace_if(text.begin(), text.end(), may_separate, '/');
  const std::vector<std::string_view> pieces = split_at(text, '/');
  return pieces.empty() || std::any_of(pieces.begin(), pieces.end(), may_be_dots)
             ? SegmentKind::climbing
             : SegmentKind::splitting;
}

void Path::add_words(std::string_view segment) {
  std::string text = decode_fully(segment);
  is_unreadable_ |= has_escape(text) || may_hide_punctuation(text);
  for (char& c : text) {
    c = may_separate(c) || c == '?' || c == '#' ? '/' : to_lower(c);
  }
  for (std::string_view word : split_list(text, '/')) {
    word = word.substr(0, word.find_last_not_of(". ") + 1);
    if (!word.empty()) words_.emplace_back(word);
  }
}

bool Path::is_surely_under(const Path& prefix) const {
  if (segments_.size() < prefix.segments_.size()) return false;
  bool may_shift = false;  // a segment that splits would move those after it
  std::size_t depth = 0;   // below the prefix, where an origin goes up whenever it can
  for (std::size_t i = 0; i < segments_.size(); ++i) {
    const bool is_below = i >= prefix.segments_.size();
    // What the prefix itself spells out is the operator's choice, such as /projects/acme%2Fapp.
    if (!is_below && prefix.kinds_[i] != SegmentKind::wildcard) {
      if (may_shift || segments_[i] != prefix.segments_[i]) return false;
    } else if (kinds_[i] == SegmentKind::climbing) {
      return false;
    } else if (kinds_[i] == SegmentKind::dot || kinds_[i] == SegmentKind::dots) {
      if (!is_below || (kinds_[i] == SegmentKind::dots && depth-- == 0)) return false;
    } else {
      may_shift |= kinds_[i] == SegmentKind::splitting;
      depth += is_below ? 1 : 0;
    }
  }
  return true;
}

bool Path::may_be_under(const Path& prefix) const {
  if (is_unreadable_) return true;
  const std::vector<std::string>& wanted = prefix.words_;
  // A wildcard may stand for a segment of two words, such as C%23x.
  const bool is_aligned =
      prefix.leading_words().size() == wanted.size() || words_.size() == segments_.size();
  if (!is_ambiguous() && is_aligned) {
    return words_.size() >= wanted.size() &&
           std::equal(
               wanted.begin(), wanted.end(), words_.begin(),
               [](const std::string& a, const std::string& b) { return a.empty() || a == b; });
  }
  // Any reading drops some words and keeps the others in order.
  auto next = words_.begin();
  for (const std::string& word : wanted) {
    if (word.empty()) continue;
    next = std::find(next, words_.end(), word);
    if (next == words_.end()) return false;
    ++next;
  }
  return true;
}

bool Path::holds(char c) const {
  return std::any_of(segments_.begin(), segments_.end(),
                     [c](const std::string& part) { return part.find(c) != std::string::npos; });
}

bool Path::leads_to(const Path& prefix) const {
  if (segments_.size() > prefix.segments_.size()) return false;
  for (std::size_t i = 0; i < segments_.size(); ++i) {
    if (prefix.kinds_[i] != SegmentKind::wildcard && segments_[i] != prefix.segments_[i]) {
      return false;
    }
  }
  return true;
}

std::span<const std::string> Path::leading_segments() const {
  const auto wildcard = std::find(kinds_.begin(), kinds_.end(), SegmentKind::wildcard);
  return {segments_.data(), static_cast<std::size_t>(wildcard - kinds_.begin())};
}

std::span<const std::string> Path::leading_words() const {
  return {words_.begin(), std::find(words_.begin(), words_.end(), "")};
}

}  // namespace exec_server::policy
