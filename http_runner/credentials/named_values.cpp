#include "http_runner/credentials/named_values.h"

#include "protocol/url.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kLongestName = 256;
constexpr std::string_view kJsonSpace = " \t\r\n";

bool is_any_of(char c, std::string_view characters) {
  return characters.find(c) != std::string_view::npos;
}

class NamedValueSearch {
 public:
  NamedValueSearch(std::string_view text, const std::function<bool(std::string_view)>& is_wanted,
                   const std::function<void(const NamedValue&)>& take)
      : text_(text), is_wanted_(is_wanted), take_(take) {}

  void find_members() const {
    std::string_view label;  // as in {"name": "TOKEN", "value": "..."}
    for (std::size_t at = text_.find(':'); at < text_.size(); at = text_.find(':', at + 1)) {
      std::string_view name = trim(text_.substr(0, at).substr(at - std::min(at, kLongestName)));
      if (!name.ends_with('"')) continue;
      name.remove_suffix(1);
      const std::size_t quote = name.rfind('"'),
                        start = text_.find_first_not_of(kJsonSpace, at + 1);
      if (quote == std::string_view::npos || start >= text_.size()) continue;
      name.remove_prefix(quote + 1);
      if (equals_ignoring_case(name, "value") && !label.empty()) name = std::exchange(label, {});
      if (text_[start] == '"' &&
          (equals_ignoring_case(name, "name") || equals_ignoring_case(name, "key"))) {
        label =
            part_of(text_.substr(0, start + kLongestName), string_at(start, start + kLongestName));
      }
      if (is_wanted_(name)) take_member(name, start);
    }
  }

  void find_pairs(TextKind kind) const {
    const auto is_in_name = [](char c) {
      return is_letter(c) || is_digit(c) || is_any_of(c, "_-.[]%+");
    };
    for (std::size_t at = text_.find('='); at < text_.size(); at = text_.find('=', at + 1)) {
      std::size_t start = at;
      while (start > 0 && at - start < kLongestName && is_in_name(text_[start - 1])) {
        --start;
      }
      const std::string name = percent_decode(replace_all(part_of(text_, {start, at}), "+", " "));
      if (name.empty() || !is_wanted_(name)) continue;
      const char before = start > 0 ? text_[start - 1] : '&';
      // In a text, a semicolon more often ends a statement.
      const bool is_parameter =
          is_any_of(before, "?&#") ||
          (before == ';' && (kind != TextKind::other || text_.substr(0, start).ends_with("&amp;")));
      const std::size_t first =
          at + (!is_parameter && text_.substr(at + 1, 1).find_first_of("\"'") == 0 ? 2 : 1);
      const char* ends = !is_parameter            ? "&#\"'<>\\` \t\r\n;,?)"
                         : kind == TextKind::form ? "&"
                         : kind != TextKind::url  ? "&#\"<>\\` \t\r\n"
                         : before == ';'          ? "&#?;/"
                                                  : "&#";
      TextSpan span{first, std::min(text_.find_first_of(ends, first), text_.size())};
      if (kind == TextKind::other && part_of(text_, span).ends_with('\'')) --span.end;
      if (part_of(text_, span).starts_with('=') && kind == TextKind::other)
        continue;  // a comparison
      take_({name, span,
             is_parameter ? NamedValue::Place::parameter : NamedValue::Place::assignment});
      at = std::max(at + 1, span.end) - 1;
    }
  }

  void find_elements() const {
    for (std::size_t close = text_.find("</"); close < text_.size();
         close = text_.find("</", close + 2)) {
      std::string_view name = text_.substr(close + 2, kLongestName);
      name = name.substr(0, name.find('>'));
      name = name.substr(name.find(':') + 1);
      if (name.empty() || close == 0 || !is_wanted_(name)) continue;
      const std::size_t open = text_.find_last_of("<>", close - 1);
      if (open == std::string_view::npos || text_[open] != '>') continue;
      const std::string_view value = trim(part_of(text_, {open + 1, close}));
      if (value.empty()) continue;
      const auto start = static_cast<std::size_t>(value.data() - text_.data());
      take_({name, {start, start + value.size()}, NamedValue::Place::element});
    }
  }

 private:
  // The inside of the string whose quote is at `start`.
  TextSpan string_at(std::size_t start, std::size_t limit = SIZE_MAX) const {
    limit = std::min(limit, text_.size());
    std::size_t at = start + 1;
    while (at < limit && text_[at] != '"' && text_[at] != '\n') {
      at += text_[at] == '\\' ? 2U : 1U;
    }
    return {start + 1, std::min(at, limit)};
  }

  void take_member(std::string_view name, std::size_t start) const {
    // A number that is shorter is a count or a flag, whatever its name.
    constexpr std::size_t kShortestPin = 4;
    const auto take = [&](TextSpan span) { take_({name, span, NamedValue::Place::member}); };
    if (text_[start] == '"') return take(string_at(start));
    // Forms and headers that were read into JSON have a list for each name.
    while (start < text_.size() && is_any_of(text_[start], "[,")) {
      start = text_.find_first_not_of(kJsonSpace, start + 1);
      if (start >= text_.size() || text_[start] != '"') return;
      const TextSpan item = string_at(start);
      take(item);
      start = text_.find_first_not_of(kJsonSpace, item.end + 1);
    }
    const std::size_t end = text_.find_first_not_of("0123456789", start);
    if (end < text_.size() && end - start >= kShortestPin && text_[end] != '.' &&
        !is_letter(text_[end]))
      take({start, end});
  }

  std::string_view text_;
  const std::function<bool(std::string_view)>& is_wanted_;
  const std::function<void(const NamedValue&)>& take_;
};

}  // namespace

void find_named_values(std::string_view text, TextKind kind,
                       const std::function<bool(std::string_view name)>& is_wanted,
                       const std::function<void(const NamedValue&)>& take) {
  const NamedValueSearch search(text, is_wanted, take);
  search.find_members();
  if (kind == TextKind::program) return;
  search.find_pairs(kind);
  search.find_elements();
}

}  // namespace exec_server
