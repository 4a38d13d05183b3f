#pragma once

#include <fmt/core.h>
#include <simdjson.h>

#include <cmath>
#include <optional>
#include <string>

#include "support/result.h"

namespace exec_server::recording {

// A place in a JSON document that knows its own path, for messages. It may be absent, which null
// also is, and then gives defaults. A value of the wrong type throws ConfigError.
class JsonField {
 public:
  explicit JsonField(simdjson::dom::element root) : value_(root) {}

  explicit operator bool() const { return value_.has_value(); }
  bool is_text() const { return value_ && value_->is_string(); }
  bool is_number() const { return value_ && value_->is_number(); }

  // The result refers to this field, so a temporary has no members.
  JsonField operator[](std::string_view name) const&& = delete;
  JsonField operator[](std::string_view name) const& {
    JsonField member(this, name, 0);
    simdjson::dom::element value;
    if (value_ &&
        as<simdjson::dom::object>("an object").at_key(name).get(value) == simdjson::SUCCESS &&
        !value.is_null()) {
      member.value_ = value;
    }
    return member;
  }

  std::size_t size() const { return value_ ? as<simdjson::dom::array>("an array").size() : 0; }

  template <typename Visit>
  void for_each(Visit visit) const {
    if (!value_) return;
    std::size_t index = 0;
    for (const simdjson::dom::element value : as<simdjson::dom::array>("an array")) {
      JsonField item(this, {}, index++);
      item.value_ = value;
      visit(item);
    }
  }

  template <typename Visit>
  void for_each_key(Visit visit) const {
    if (!value_) return;
    for (const auto member : as<simdjson::dom::object>("an object")) {
      visit(member.key);
    }
  }

  // The same value as the start of paths.
  JsonField as_root() const { return JsonField(required().value_.value()); }

  const JsonField& required() const {
    if (!value_) fail("is missing");
    return *this;
  }
  std::string_view text() const { return value_ ? as<std::string_view>("a string") : ""; }
  double number() const { return value_ ? as<double>("a number") : 0; }
  // 200.0 counts too: JSON has one kind of number, and some writers spell it so.
  std::uint64_t count() const {
    constexpr double kLargestExact = 0x1p53;
    const double value = number();
    if (value < 0 || value > kLargestExact || value != std::floor(value)) {
      fail("must be a whole number, 0 or more");
    }
    return static_cast<std::uint64_t>(value);
  }
  bool flag() const { return value_ && as<bool>("true or false"); }

  [[noreturn]] void fail(std::string_view problem) const {
    throw ConfigError(fmt::format("{} {}", parent_ != nullptr ? path() : "it", problem));
  }

 private:
  JsonField(const JsonField* parent, std::string_view name, std::size_t index)
      : parent_(parent), name_(name), index_(index) {}

  template <typename T>
  T as(std::string_view expected) const {
    T result{};
    if (value_->get(result) != simdjson::SUCCESS) fail(fmt::format("must be {}", expected));
    return result;
  }

  std::string path() const {
    if (parent_ == nullptr) return "";
    const std::string above = parent_->path();
    if (name_.empty()) return fmt::format("{}[{}]", above, index_);
    return fmt::format("{}{}{}", above, above.empty() ? "" : ".", name_);
  }

  std::optional<simdjson::dom::element> value_;
  const JsonField* parent_ = nullptr;
  std::string_view name_;
  std::size_t index_ = 0;
};

}  // namespace exec_server::recording
