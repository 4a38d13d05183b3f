#include "http_runner/recording/record/text_spans.h"

#include "http_runner/recording/http_text.h"
#include "support/json/reader.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

bool is_json_number(std::string_view text, TextSpan span) {
  const std::size_t before = text.substr(0, span.start).find_last_not_of(" \t\r\n");
  const std::size_t after = text.find_first_not_of(" \t\r\n", span.end);
  return span.start < span.end && std::ranges::all_of(part_of(text, span), is_digit) &&
         before < text.size() && after < text.size() &&
         std::string_view(":[,").find(text[before]) != std::string_view::npos &&
         std::string_view(",]}").find(text[after]) != std::string_view::npos;
}

bool is_json_text(std::string_view text) {
  // The top level is enough to tell JSON from a log line that starts with a bracket.
  const JsonRules rules{.max_values = UINT32_MAX, .allows_repeated_keys = true, .unread_level = 3};
  return starts_like_json(text) && JsonReader(rules).parse_copy(text);
}

bool is_first_of_pair(std::string_view escape) {
  const std::string digits = to_lower(escape.substr(2, 2));
  return digits >= "d8" && digits <= "db";
}

// Of the escape or the character that starts `text`.
std::size_t unit_size(std::string_view text, bool is_json) {
  std::size_t size = 1;
  if (text.starts_with('\\') && text.size() > 1 &&
      std::string_view("\"\\/bfnrtu").find(text[1]) != std::string_view::npos) {
    size = is_json && text[1] == 'u' ? (is_first_of_pair(text) ? 12 : 6) : 2;
  }
  while (is_json && size < text.size() &&
         (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80) {
    ++size;
  }
  return std::min(size, text.size());
}

}  // namespace

bool is_escaped(std::string_view text, std::size_t at) {
  const std::size_t run_start = text.substr(0, at).find_last_not_of('\\') + 1;
  return (at - run_start) % 2 == 1;
}

std::vector<TextSpan> joined(std::vector<TextSpan> spans) {
  std::ranges::sort(spans, {}, &TextSpan::start);
  std::vector<TextSpan> result;
  for (const TextSpan span : spans) {
    if (result.empty() || span.start > result.back().end) result.push_back(span);
    result.back().end = std::max(result.back().end, span.end);
  }
  return result;
}

std::vector<TextSpan> fit_to_json(std::string_view text, const std::vector<TextSpan>& spans) {
  const bool is_json = !spans.empty() && is_json_text(text);
  std::vector<TextSpan> fitted;
  std::size_t at = 0;
  std::size_t quotes = 0;
  const auto next = [&] { return at + unit_size(text.substr(at), is_json); };
  for (const TextSpan span : spans) {
    for (; at < span.start && next() <= span.start; at = next()) {
      if (text[at] == '"') ++quotes;
    }
    const std::size_t start = at;
    const std::size_t quotes_before = quotes;
    for (; at < span.end; at = next()) {
      if (text[at] == '"') ++quotes;
    }
    const bool is_in_string = quotes % 2 == 1 && quotes == quotes_before;
    if (!is_json || is_in_string || is_json_number(text, span)) fitted.push_back({start, at});
  }
  return joined(std::move(fitted));
}

std::size_t fit_size_to_json(std::string_view text, std::size_t size) {
  std::size_t at = 0;
  while (at < std::min(size, text.size())) {
    at += unit_size(text.substr(at), true);
  }
  return at;
}

bool overlaps(const std::vector<TextSpan>& spans, TextSpan span) {
  const auto next = std::ranges::upper_bound(spans, span.start, {}, &TextSpan::end);
  return next != spans.end() && next->start < span.end;
}

std::vector<Edit> merged(std::vector<Edit> preferred, std::vector<Edit> others) {
  std::vector<TextSpan> taken;
  std::ranges::transform(preferred, std::back_inserter(taken), &Edit::span);
  taken = joined(std::move(taken));
  for (Edit& edit : others) {
    if (!overlaps(taken, edit.span)) preferred.push_back(std::move(edit));
  }
  std::ranges::sort(preferred, {}, [](const Edit& edit) { return edit.span.start; });
  return preferred;
}

std::string apply_edits(std::string_view text, const std::vector<Edit>& edits) {
  const bool is_json = !edits.empty() && starts_like_json(text);
  std::string result;
  std::size_t done = 0;
  bool is_in_string = false;
  for (const auto& [span, replacement] : edits) {
    for (std::size_t at = done; is_json && at < span.start; ++at) {
      if (text[at] == '"' && !is_escaped(text, at)) is_in_string = !is_in_string;
    }
    const bool needs_quotes =
        is_json && !is_in_string && replacement == kRedacted && is_json_number(text, span);
    const std::string_view quote = needs_quotes ? "\"" : "";
    result.append(part_of(text, {done, span.start}))
        .append(quote)
        .append(replacement)
        .append(quote);
    done = span.end;
  }
  return result.append(text.substr(done));
}

}  // namespace exec_server::recording
