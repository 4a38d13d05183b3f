#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace exec_server {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }
constexpr char to_upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 32) : c; }
constexpr bool is_letter(char c) { return to_lower(c) != to_upper(c); }
constexpr bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Case is ASCII case throughout, whatever the locale.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

inline bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return to_lower(x) == to_lower(y); });
}

bool is_listed(const auto& names, std::string_view name) {
  return std::ranges::find(names, name) != std::ranges::end(names);
}

bool holds_any(std::string_view text, const auto& parts) {
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return text.find(part) != text.npos; });
}

// Without leading and trailing spaces, tabs and line ends.
std::string_view trim(std::string_view text);

std::string_view without_byte_order_mark(std::string_view text);

// The trimmed, non-empty items between separators.
std::vector<std::string_view> split_list(std::string_view text, char separator = ',');

// Every item between separators, untrimmed and also when empty.
std::vector<std::string_view> split_at(std::string_view text, char separator);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Digits only: no sign, no space, no overflow.
std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 10);
// The `digits` hex digits at `at`, if there are so many.
std::optional<unsigned> hex_at(std::string_view text, std::size_t at, std::size_t digits);

bool is_ascii(std::string_view text);
bool is_utf8(std::string_view text);

// The bytes that `utf8` names, one for each character. Nothing if one is beyond U+00FF.
std::optional<std::string> to_latin1(std::string_view utf8);

// Whether `text` is `pattern` with any text in the place of each `wildcard`.
bool fits_wildcards(std::string_view pattern, std::string_view text,
                    std::string_view wildcard = "*");

// Someone else's text, made fit to quote in a message: cut to `limit` bytes, with control
// characters and invalid UTF-8 written as \xNN.
std::string printable(std::string_view text, std::size_t limit = 200);

std::string to_hex(std::string_view bytes);

// What strerror() says, from any thread.
std::string describe_errno(int error);

}  // namespace exec_server
