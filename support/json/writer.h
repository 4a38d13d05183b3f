#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/buffer.h"

// Writes JSON straight into a buffer, with no tree in between.
namespace exec_server {

// Appends `text` quoted and escaped. Text that is not UTF-8 is read as Latin-1.
void append_json_string(Buffer& out, std::string_view text);

std::string json_string(std::string_view text);

// Puts in the commas and the brackets: `json.object().key("id").number(7).end()`.
class JsonWriter {
 public:
  // With an `indent`, each value has a line of its own, and the outermost is that many levels in.
  explicit JsonWriter(Buffer& out, std::size_t indent = 0) : out_(out), indent_(indent) {}

  JsonWriter& object() { return open('{', '}'); }
  JsonWriter& array() { return open('[', ']'); }
  // An object of scalars that keeps to one line.
  JsonWriter& line();
  JsonWriter& end();

  JsonWriter& key(std::string_view name);
  JsonWriter& text(std::string_view value);
  JsonWriter& latin1(std::string_view bytes);  // a character for each byte, even if they are UTF-8
  JsonWriter& number(std::uint64_t value);
  JsonWriter& boolean(bool value) { return raw(value ? "true" : "false"); }
  JsonWriter& raw(std::string_view json);

 private:
  JsonWriter& open(char opener, char closer);
  void begin_value();
  void break_line();

  Buffer& out_;
  std::size_t indent_;
  std::string closers_;
  bool is_first_ = true;
  bool has_key_ = false;
  bool is_one_line_ = false;
};

}  // namespace exec_server
