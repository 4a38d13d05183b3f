#include "http_runner/recording/pattern.h"

#include <re2/re2.h>

#include <array>

#include "support/text.h"

namespace exec_server::recording {

Result<Pattern> Pattern::parse(const std::string& text) {
  Pattern pattern;
  pattern.expression_ = std::make_shared<const RE2>(text, RE2::Quiet);
  if (!pattern.expression_->ok())
    return Error{"not a regular expression: " + printable(pattern.expression_->error())};
  if (RE2::FullMatch("", *pattern.expression_))
    return Error{"it matches an empty text, and so every place"};
  return pattern;
}

const std::string& Pattern::text() const { return expression_->pattern(); }

void Pattern::find_all(std::string_view text, std::vector<TextSpan>& found) const {
  const re2::StringPiece whole(text.data(), text.size());
  std::array<re2::StringPiece, 2> groups;
  const int count = expression_->NumberOfCapturingGroups() > 0 ? 2 : 1;
  const auto span_of = [&](const re2::StringPiece& part) {
    const auto start = static_cast<std::size_t>(part.data() - text.data());
    return TextSpan{start, start + part.size()};
  };
  for (std::size_t at = 0;
       at < text.size() &&
       expression_->Match(whole, at, text.size(), RE2::UNANCHORED, groups.data(), count);) {
    const re2::StringPiece& part = groups[groups[1].data() != nullptr ? 1 : 0];
    if (!part.empty()) found.push_back(span_of(part));
    at = std::max(at + 1, span_of(groups[0]).end);
  }
}

std::optional<Error> add_pattern(std::vector<Pattern>& patterns, const std::string& text) {
  auto pattern = Pattern::parse(text);
  if (!pattern) return pattern.error();
  patterns.push_back(std::move(*pattern));
  return std::nullopt;
}

}  // namespace exec_server::recording
