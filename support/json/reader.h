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
  bool is_true() const { return type == JsonType::boolean && text == "true"; }
  // Empty unless this is a number written as plain digits that fits.
  std::optional<std::uint64_t> as_unsigned() const;
  // Null unless this is an object with that member.
  const JsonValue* find(std::string_view name) const;

  // The members of an object, or the items of an array.
  Iterator begin() const { return Iterator(this + 1); }
  Iterator end() const { return Iterator(this + 1 + descendants); }

  JsonType type = JsonType::null;
  std::uint32_t size = 0;  // of an object or array
  std::uint32_t descendants = 0;
  std::string_view key;   // when this is a member of an object
  std::string_view text;  // a string's unescaped content, or any other scalar as written
};

// Strict JSON, read by simdjson. Strings without escapes are not copied and numbers keep their
// spelling. A repeated key is an error, because two readers could disagree on its value.
class JsonReader {
 public:
  static constexpr std::size_t kMaxDepth = 128;
  static constexpr std::size_t kMaxValues = 262'144;

  JsonReader();
  ~JsonReader();

  // The result points into `text` and into this reader, and lasts until either is used again.
  // `text` keeps its content but may gain capacity.
  Result<const JsonValue*> parse(Buffer& text);

  // Frees what a large document made the reader allocate, and with it the last result.
  void shrink();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace exec_server
