#include "support/json/writer.h"

#include <fmt/format.h>

#include "support/text.h"

namespace exec_server {
namespace {

bool is_plain_json(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte >= 0x20 && byte < 0x80 && c != '"' && c != '\\';
}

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
  const auto plain = static_cast<std::size_t>(
      std::find_if_not(text.begin(), text.end(), is_plain_json) - text.begin());
  out.append('"');
  out.append(text.substr(0, plain));
  if (plain < text.size()) append_escaped(out, text.substr(plain), !is_utf8(text.substr(plain)));
  out.append('"');
}

std::string json_string(std::string_view text) {
  Buffer quoted;
  append_json_string(quoted, text);
  return std::string(quoted.view());
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  if (!std::exchange(has_key_, false)) {
    if (!is_first_) out_.append(is_one_line_ ? ", " : ",");
    break_line();
  }
  is_first_ = false;
  out_.append(json);
  return *this;
}

JsonWriter& JsonWriter::text(std::string_view value) {
  append_json_string(raw("").out_, value);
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
  text(name).out_.append(indent_ > 0 ? ": " : ":");
  has_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::open(std::string_view opener, char closer) {
  raw(opener).closers_ += closer;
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
  if (!is_first_) break_line();
  out_.append(closer);
  is_first_ = is_one_line_ = false;
  return *this;
}

void JsonWriter::break_line() {
  if (indent_ == 0 || is_one_line_) return;
  out_.append('\n' + std::string(2 * (indent_ + closers_.size()), ' '));
}

}  // namespace exec_server
