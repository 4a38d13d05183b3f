#include "support/json/writer.h"

#include <fmt/format.h>

#include <array>

#include "support/text.h"

namespace exec_server {
namespace {

constexpr auto kIsPlainJson = [] {
  std::array<bool, 256> is_plain{};
  for (std::size_t byte = ' '; byte < 0x80; ++byte) {
    is_plain[byte] = byte != '"' && byte != '\\';
  }
  return is_plain;
}();

void append_escaped(Buffer& out, std::string_view text, bool is_latin1) {
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') {
      out.append('\\');
      out.append(c);
    } else if (c == '\n') {
      out.append("\\n");
    } else if (c == '\r') {
      out.append("\\r");
    } else if (c == '\t') {
      out.append("\\t");
    } else if (byte < 0x20) {
      out.append("\\u00");
      out.append(to_hex({&c, 1}));
    } else if (byte >= 0x80 && is_latin1) {
      out.append(static_cast<char>(0xC0U | (byte >> 6U)));
      out.append(static_cast<char>(0x80U | (byte & 0x3FU)));
    } else {
      out.append(c);
    }
  }
}

}  // namespace

void append_json_string(Buffer& out, std::string_view text) {
  // Most texts are short, and need no escape. So one pass both checks and copies.
  char* const room = out.prepare(text.size() + 2);
  room[0] = '"';
  std::size_t plain = 0;
  for (; plain < text.size() && kIsPlainJson[static_cast<unsigned char>(text[plain])]; ++plain) {
    room[plain + 1] = text[plain];
  }
  out.commit(plain + 1);
  if (plain < text.size()) append_escaped(out, text.substr(plain), !is_utf8(text.substr(plain)));
  out.append('"');
}

std::string json_string(std::string_view text) {
  Buffer quoted;
  append_json_string(quoted, text);
  return std::string(quoted.view());
}

inline void JsonWriter::begin_value() {
  if (!std::exchange(has_key_, false)) {
    if (!is_first_) out_.append(',');
    if (!is_first_ && is_one_line_) out_.append(' ');
    if (indent_ > 0) break_line();
  }
  is_first_ = false;
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  begin_value();
  out_.append(json);
  return *this;
}

JsonWriter& JsonWriter::text(std::string_view value) {
  begin_value();
  append_json_string(out_, value);
  return *this;
}

JsonWriter& JsonWriter::latin1(std::string_view bytes) {
  append_escaped(raw("\"").out_, bytes, true);
  out_.append('"');
  return *this;
}

JsonWriter& JsonWriter::number(std::uint64_t value) {
  const fmt::format_int digits(value);
  return raw({digits.data(), digits.size()});
}

JsonWriter& JsonWriter::key(std::string_view name) {
  text(name).out_.append(':');
  if (indent_ > 0) out_.append(' ');
  has_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::open(char opener, char closer) {
  begin_value();
  out_.append(opener);
  closers_ += closer;
  is_first_ = true;
  return *this;
}

JsonWriter& JsonWriter::line() {
  object().is_one_line_ = indent_ > 0;
  return *this;
}

JsonWriter& JsonWriter::end() {
  const char closer = closers_.back();
  closers_.pop_back();
  if (!is_first_ && indent_ > 0) break_line();
  out_.append(closer);
  is_first_ = is_one_line_ = false;
  return *this;
}

void JsonWriter::break_line() {
  if (is_one_line_) return;
  out_.append('\n' + std::string(2 * (indent_ + closers_.size()), ' '));
}

}  // namespace exec_server
