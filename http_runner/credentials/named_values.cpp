#include "http_runner/credentials/named_values.h"

#include <array>
#include <utility>

#include "protocol/url.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kLongestName = 256;
constexpr std::string_view kJsonSpace = " \t\r\n";
constexpr auto kLabelNames = std::to_array<std::string_view>({"name", "key", "keyname", "type"});
constexpr auto kPrivateParts =
    std::to_array<std::string_view>({"d", "p", "q", "dp", "dq", "qi", "k"});  // of a JWK

bool is_any_of(char c, std::string_view characters) {
  return characters.find(c) != std::string_view::npos;
}

class NamedValueSearch {
 public:
  NamedValueSearch(std::string_view text, bool is_program,
                   const std::function<bool(std::string_view)>& is_wanted,
                   const std::function<void(const NamedValue&)>& take)
      : text_(text), is_program_(is_program), is_wanted_(is_wanted), take_(take) {}

  void find_members() const {
    const bool has_key = text_.find("\"kty\"") != std::string_view::npos;
    // As Google's Secret Manager answers.
    const bool is_secret_version = text_.find("\"payload\"") != std::string_view::npos &&
                                   text_.find("/secrets/") != std::string_view::npos &&
                                   text_.find("/versions/") != std::string_view::npos;
    std::size_t token_end =
        0;  // of the first members of a `token`, whose id is OpenStack's credential
    std::string_view label;  // as in {"name": "/prod/TOKEN", "value": "..."}
    for (std::size_t at = text_.find(':'); at < text_.size(); at = text_.find(':', at + 1)) {
      std::string_view name = trim(text_.substr(0, at).substr(at - std::min(at, kLongestName)));
      if (!name.ends_with('"')) {
        take_setting(at, at + 1);
        continue;
      }
      name.remove_suffix(1);
      const std::size_t quote = name.rfind('"'),
                        start = text_.find_first_not_of(kJsonSpace, at + 1);
      if (quote == std::string_view::npos || start >= text_.size()) continue;
      name.remove_prefix(quote + 1);
      if ((equals_ignoring_case(name, "value") || name == "S") && !label.empty())
        name = std::exchange(label, {});
      if (has_key && is_listed(kPrivateParts, name)) name = "private key";
      if (is_secret_version && name == "data") name = "secret data";
      if (name == "id" && at < token_end) name = "token key";
      if (name == "token" && text_[start] == '{') token_end = text_.find_first_of("{}", start + 1);
      if (text_[start] == '"' && is_listed(kLabelNames, to_lower(name))) {
        std::string_view text = part_of(text_, string_at(start, start + kLongestName));
        if (text.starts_with('/')) text.remove_prefix(text.rfind('/') + 1);
        if (!equals_ignoring_case(name, "type") || is_wanted_(text)) label = text;
      }
      if (!is_wanted_(name)) continue;
      // As in {"client_secret": {"value": "..."}}.
      const std::string_view inside = text_.substr(start + 1, kLongestName);
      if (text_[start] == '{' &&
          (trim(inside).starts_with("\"value\"") || trim(inside).starts_with("\"S\"")))
        label = name;
      take_member(name, start);
    }
  }

  // Those with spaces around the sign, which find_pairs() does not see.
  void find_settings() const {
    for (std::size_t at = text_.find(" = "); at < text_.size(); at = text_.find(" = ", at + 1)) {
      take_setting(at, at + 3);
    }
  }

  void find_pairs(TextKind kind) const {
    const auto is_in_name = [](char c) {
      return is_letter(c) || is_digit(c) || is_any_of(c, "_-.[]%+");
    };
    std::string_view label;
    for (std::size_t at = text_.find('='); at < text_.size(); at = text_.find('=', at + 1)) {
      std::size_t start = at;
      while (start > 0 && at - start < kLongestName && is_in_name(text_[start - 1])) {
        --start;
      }
      std::string name = percent_decode(replace_all(part_of(text_, {start, at}), "+", " "));
      // As in <input name="token" value="...">.
      if (name == "name" && text_.substr(at + 1).starts_with('"')) {
        label = part_of(text_, string_at(at + 1, at + kLongestName));
      } else if (name == "value" && !label.empty()) {
        name = std::exchange(label, {});
      }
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
      const bool is_attribute = before == ' ' && first == at + 2 && text_.starts_with('<');
      take_({name, span,
             is_parameter   ? NamedValue::Place::parameter
             : is_attribute ? NamedValue::Place::element
                            : NamedValue::Place::assignment});
      at = std::max(at + 1, span.end) - 1;
    }
  }

  void find_elements() const {
    std::string_view label;  // as in <name>password</name><value><string>...
    for (std::size_t close = text_.find("</"); close < text_.size();
         close = text_.find("</", close + 2)) {
      std::string_view name = text_.substr(close + 2, kLongestName);
      name = name.substr(0, name.find('>'));
      name = name.substr(name.find(':') + 1);
      const std::string_view before = std::exchange(label, {});
      if (!before.empty() && (name == "string" || equals_ignoring_case(name, "value")))
        name = before;
      const bool is_label = before.data() != name.data() && is_listed(kLabelNames, to_lower(name));
      if (name.empty() || close == 0 || !(is_label || is_wanted_(name))) continue;
      const bool is_cdata = text_.substr(0, close).ends_with("]]>");
      const std::size_t end = is_cdata ? close - 3 : close;
      const std::size_t open = text_.substr(0, end).find_last_of("<>");
      if (open == std::string_view::npos) continue;
      const std::string_view opening = is_cdata ? "<![CDATA[" : ">";
      if (!text_.substr(0, end).substr(open).starts_with(opening)) continue;
      const std::string_view value = trim(part_of(text_, {open + opening.size(), end}));
      if (is_label) label = value.substr(0, kLongestName);
      if (value.empty() || !is_wanted_(name)) continue;
      const auto start = static_cast<std::size_t>(value.data() - text_.data());
      take_({name, {start, start + value.size()}, NamedValue::Place::element});
    }
  }

 private:
  // As in YAML, INI, GraphQL and programs, where the name has no quotes.
  void take_setting(std::size_t name_end, std::size_t after_sign) const {
    constexpr std::size_t kLongestSetting = 4096;
    std::size_t start = name_end;
    while (start > 0 && name_end - start < kLongestName &&
           (is_letter(text_[start - 1]) || is_digit(text_[start - 1]) ||
            is_any_of(text_[start - 1], "_-"))) {
      --start;
    }
    const std::string_view name = part_of(text_, {start, name_end});
    std::string_view rest = text_.substr(after_sign, kLongestSetting);
    const bool has_space = rest.starts_with(' ') || text_[after_sign - 1] == ' ';
    if (rest.starts_with(' ')) rest.remove_prefix(1);
    const bool is_quoted = !rest.empty() && is_any_of(rest.front(), "\"'");
    if (name.empty() || !(is_quoted || (has_space && !is_program_)) || !is_wanted_(name)) return;
    if (is_quoted) rest.remove_prefix(1);
    const auto first = static_cast<std::size_t>(rest.data() - text_.data());
    const std::size_t size =
        rest.substr(0, rest.find_first_of(is_quoted ? "\"'\\\r\n" : "\"'\\<,; \t\r\n")).size();
    if (size > 0) take_({name, {first, first + size}, NamedValue::Place::assignment});
  }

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
  bool is_program_;
  const std::function<bool(std::string_view)>& is_wanted_;
  const std::function<void(const NamedValue&)>& take_;
};

}  // namespace

void find_named_values(std::string_view text, TextKind kind,
                       const std::function<bool(std::string_view name)>& is_wanted,
                       const std::function<void(const NamedValue&)>& take) {
  const NamedValueSearch search(text, kind == TextKind::program, is_wanted, take);
  search.find_members();
  search.find_settings();
  if (kind == TextKind::program) return;
  search.find_pairs(kind);
  search.find_elements();
}

}  // namespace exec_server
