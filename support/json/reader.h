#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "support/buffer.h"
#include "support/result.h"

namespace exec_server {

enum class JsonType : std::uint8_t { null, boolean, number, string, array, object };

// "a string", "an array" and so on, for messages.
std::string_view describe(JsonType type);

// A value inside a parsed document. Values lie in one array, each followed by its descendants.
struct JsonValue {
  class Iterator {
   public:
    explicit Iterator(const JsonValue* at) : at_(at) {}
    const JsonValue& operator*() const { return *at_; }
    Iterator& operator++() {
      at_ += 1 + at_->descendants;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    const JsonValue* at_;
  };

  bool is(JsonType wanted) const { return type == wanted; }
  bool is_container() const { return is(JsonType::array) || is(JsonType::object); }
  bool is_text(std::string_view wanted) const { return is(JsonType::string) && text == wanted; }
  bool is_true() const { return type == JsonType::boolean && text == "true"; }
  // Empty unless this is a number written as plain digits that fits.
  std::optional<std::uint64_t> as_unsigned() const;
  double as_double() const;                         // of a number
  std::optional<std::string_view> as_text() const;  // empty unless this is a string
  // Null unless this is an object with that member.
  const JsonValue* find(std::string_view name) const;
  // That member, or else kAbsentJson, so that a path can be followed with no check at each step.
  const JsonValue& operator[](std::string_view name) const;

  // The members of an object, or the items of an array.
  Iterator begin() const { return Iterator(this + 1); }
  Iterator end() const { return Iterator(this + 1 + descendants); }

  JsonType type = JsonType::null;
  std::uint32_t size = 0;  // of an object or array
  std::uint32_t descendants = 0;
  std::string_view key;     // when this is a member of an object
  std::string_view text;    // a string's unescaped content, or any other scalar as written
  std::string_view source;  // all of the value, as a part of the document
};

// A null with no text.
inline constexpr JsonValue kAbsentJson;

// The defaults are those of a message.
struct JsonRules {
  std::size_t max_depth = 128;
  std::size_t max_values = 262'144;
  bool allows_repeated_keys = false;  // on which two readers could disagree
  // Objects and arrays at this level (the root's is 1) come empty and unchecked, with their source.
  std::size_t unread_level = SIZE_MAX;
  bool allows_huge_numbers = false;  // such as 1e999, for a caller that needs no number's value
};

// Strict JSON, read by simdjson. Strings without escapes are not copied and numbers keep their
// spelling.
class JsonReader {
 public:
  static constexpr std::size_t kPadding = 64;

  JsonReader() : JsonReader(JsonRules()) {}
  explicit JsonReader(const JsonRules& rules);
  ~JsonReader();

  // The result points into `text` and into this reader, and lasts until either is used again.
  // `text` keeps its content but may gain capacity.
  Result<const JsonValue*> parse(Buffer& text);
  // For a `text` that is followed by kPadding readable bytes.
  Result<const JsonValue*> parse_padded(std::string_view text);
  // The result points into this reader alone.
  Result<const JsonValue*> parse_copy(std::string_view text);

  // Frees what a large document made the reader allocate, and with it the last result.
  void shrink();

 private:
  class Impl;
  JsonRules rules_;
  std::unique_ptr<Impl> impl_;
  Buffer copy_;
};

}  // namespace exec_server
