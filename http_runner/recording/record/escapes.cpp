#include "http_runner/recording/record/escapes.h"

#include <boost/locale/utf.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "support/text.h"

namespace exec_server::recording {
namespace {

// Appends what the escape at the start of `text` stands for. Returns its size, or 0 if it is none.
std::size_t undo_escape(std::string_view text, std::string& out) {
  if (text.starts_with('%')) {
    const std::optional<unsigned> byte = hex_at(text, 1, 2);
    if (byte) out += static_cast<char>(*byte);
    return byte ? 3 : 0;
  }
  if (const std::optional<unsigned> unit =
          text.starts_with("\\u") ? hex_at(text, 2, 4) : std::nullopt) {
    const unsigned low = text.substr(6).starts_with("\\u") ? hex_at(text, 8, 4).value_or(0) : 0;
    const bool is_pair = *unit >> 10U == 0x36 && low >> 10U == 0x37;
    const unsigned code = is_pair ? 0x10000 + ((*unit & 0x3FFU) << 10U) + (low & 0x3FFU) : *unit;
    boost::locale::utf::utf_traits<char>::encode(code, std::back_inserter(out));
    return is_pair ? 12 : 6;
  }
  const std::size_t index =
      text.size() > 1 ? std::string_view("\"\\/bfnrt").find(text[1]) : std::string_view::npos;
  if (index == std::string_view::npos) return 0;
  out += "\"\\/\b\f\n\r\t"[index];
  return 2;
}

// A text without the escapes that start with `sign`. It is not parsed, so it may be of any kind.
struct Unescaped {
  Unescaped(std::string_view source, char sign) {
    std::size_t done = 0;
    for (std::size_t at = source.find(sign); at != std::string_view::npos;
         at = source.find(sign, std::max(at + 1, done))) {
      text.append(source.substr(done, at - done));
      done = at + undo_escape(source.substr(at), text);
      if (done > at) marks.emplace_back(text.size(), done);
    }
    text.append(source.substr(done));
  }

  std::size_t source_offset(std::size_t offset) const {
    const auto next = std::ranges::upper_bound(
        marks, offset, {}, [](const auto& mark) { return std::size_t{mark.first}; });
    return next == marks.begin() ? offset
                                 : std::prev(next)->second + (offset - std::prev(next)->first);
  }

  std::string text;
  // After each escape: the offset here, and that in the source. Bodies are far below 4 GiB.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> marks;
};

// Then a search took the end of a JSON string for a part of its text.
bool has_bare_quote(std::string_view text) {
  for (std::size_t at = text.find('"'); at != std::string_view::npos; at = text.find('"', at + 1)) {
    if (!is_escaped(text, at)) return true;
  }
  return false;
}

void read_at_depth(std::string_view text, int depth, const ToSource& to_source,
                   const ReadText& read) {
  constexpr int kMaxDepth = 2;
  read(text, depth, to_source);
  for (const char sign : {'\\', '%'}) {
    if (depth == kMaxDepth || is_binary(text) || text.find(sign) == std::string_view::npos)
      continue;
    const Unescaped inner(text, sign);
    const auto from_inner = [&](TextSpan span) {
      const TextSpan outer{inner.source_offset(span.start), inner.source_offset(span.end)};
      const bool is_sound = outer.start < outer.end && outer.end <= text.size() &&
                            !has_bare_quote(part_of(text, outer));
      return is_sound ? to_source(outer) : std::nullopt;
    };
    if (!inner.marks.empty()) read_at_depth(inner.text, depth + 1, from_inner, read);
  }
}

}  // namespace

void for_each_reading(std::string_view text, const ReadText& read) {
  read_at_depth(
      text, 0, [](TextSpan span) { return std::optional(span); }, read);
}

std::vector<TextSpan> find_under_escapes(
    std::string_view text,
    const std::function<void(std::string_view text, std::vector<TextSpan>& found)>& find) {
  std::vector<TextSpan> all;
  for_each_reading(text, [&](std::string_view reading, int /*depth*/, const ToSource& to_source) {
    std::vector<TextSpan> found;
    find(reading, found);
    for (const TextSpan span : found) {
      if (const auto source = to_source(span)) all.push_back(*source);
    }
  });
  return all;
}

std::string unescaped(std::string_view value) {
  std::string text(value);
  for (const char sign : {'\\', '\\', '%', '%'}) {
    if (text.find(sign) != std::string::npos) text = Unescaped(text, sign).text;
  }
  return text;
}

std::string escaped_like(std::string_view value, std::string_view model) {
  const auto spelling_of = [&](char c) {
    const auto code = static_cast<unsigned char>(c);
    const std::string letter = c == '\n' ? "n" : c == '\r' ? "r" : fmt::format("u{:04x}", code);
    for (const std::string& spelling :
         {std::string(1, c), "\\\\" + letter, "\\" + letter, fmt::format("\\u{:04X}", code),
          fmt::format("%25{:02X}", code)}) {
      if (model.find(spelling) != std::string_view::npos) return spelling;
    }
    return fmt::format("%{:02X}", code);
  };
  std::string text;
  for (const char c : value) {
    text += is_letter(c) || is_digit(c) || c == '*' || c == '-' || c == '_' ? std::string(1, c)
                                                                            : spelling_of(c);
  }
  return text;
}

bool is_binary(std::string_view text) {
  return text.substr(0, 4096).find('\0') != std::string_view::npos;
}

}  // namespace exec_server::recording
