#pragma once

#include <fmt/core.h>

#include <cmath>
#include <string>

#include "support/json/reader.h"

namespace exec_server {

// A place in a JSON document that knows its own path, for messages. It may be absent, which null
// also is, and then gives defaults. A value of the wrong type throws ConfigError.
class JsonField {
 public:
  explicit JsonField(const JsonValue& root) : value_(&root) {}

  explicit operator bool() const { return value_ != nullptr; }
  bool is(JsonType type) const { return value_ != nullptr && value_->is(type); }
  bool is_text() const { return is(JsonType::string); }
  bool is_number() const { return is(JsonType::number); }

  // The result refers to this field, so a temporary has no members.
  JsonField operator[](std::string_view name) const&& = delete;
  JsonField operator[](std::string_view name) const& {
    const JsonValue& member = as(JsonType::object)[name];
    return {member.is(JsonType::null) ? nullptr : &member, this, name, 0};
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    std::size_t index = 0;
    for (const JsonValue& item : as(JsonType::array)) {
      visit(JsonField(&item, this, {}, index++));
    }
  }

  // If the field is absent, a value with no text and no children.
  const JsonValue& as(JsonType type) const {
    if (value_ == nullptr) return kAbsentJson;
    if (value_->is(type)) return *value_;
    fail(fmt::format("must be {}", type == JsonType::boolean ? "true or false" : describe(type)));
  }

  const JsonField& required() const {
    if (value_ == nullptr) fail("is missing");
    return *this;
  }
  std::string_view text() const { return as(JsonType::string).text; }
  double number() const { return as(JsonType::number).as_double(); }
  // 200.0 counts too: JSON has one kind of number, and some writers spell it so.
  std::uint64_t count() const {
    constexpr double kLargestExact = 0x1p53;
    const double value = number();
    if (value < 0 || value > kLargestExact || value != std::floor(value)) {
      fail("must be a whole number, 0 or more");
    }
    return static_cast<std::uint64_t>(value);
  }
  bool flag() const { return as(JsonType::boolean).is_true(); }

  [[noreturn]] void fail(std::string_view problem) const {
    throw ConfigError(fmt::format("{} {}", parent_ != nullptr ? path() : "it", problem));
  }

 private:
  JsonField(const JsonValue* value, const JsonField* parent, std::string_view name,
            std::size_t index)
      : value_(value), parent_(parent), name_(name), index_(index) {}

  std::string path() const {
    if (parent_ == nullptr) return "";
    const std::string above = parent_->path();
    if (name_.empty()) return fmt::format("{}[{}]", above, index_);
    return fmt::format("{}{}{}", above, above.empty() ? "" : ".", name_);
  }

  const JsonValue* value_;
  const JsonField* parent_ = nullptr;
  std::string_view name_;
  std::size_t index_ = 0;
};

}  // namespace exec_server
