#include "protocol/fields.h"

#include <fmt/core.h>

namespace exec_server {
namespace {

std::uint64_t size_bit(std::string_view key) { return std::uint64_t{1} << key.size() % 64; }

}  // namespace

Fields::Fields(const JsonValue* object, Dialect dialect,
               std::span<const std::string_view> positions)
    : object_(object), positions_(positions) {
  if (object == nullptr) return;
  if (object->is(JsonType::object)) {
    key_sizes_ = 0;
    for (const JsonValue& field : *object) {
      key_sizes_ |= size_bit(field.key);
    }
    return;
  }
  if (object->is(JsonType::array) && dialect == Dialect::reference && !positions.empty()) return;
  fail(fmt::format("expected an object with fields by name, got {}", describe(object->type)));
  object_ = nullptr;
}

const JsonValue* Fields::find(std::string_view name) const {
  if (object_ == nullptr || (key_sizes_ & size_bit(name)) == 0) return nullptr;
  const bool is_positional = object_->is(JsonType::array);
  std::size_t position = 0;
  for (const JsonValue& field : *object_) {
    if (is_positional && position == positions_.size()) break;
    if ((is_positional ? positions_[position++] : field.key) == name) {
      return field.is(JsonType::null) ? nullptr : &field;
    }
  }
  return nullptr;
}

const JsonValue* Fields::find(std::string_view name, JsonType type) {
  const JsonValue* field = find(name);
  if (field == nullptr || field->is(type)) return field;
  fail(fmt::format("`{}` must be {}, got {}", name, describe(type), describe(field->type)));
  return nullptr;
}

std::optional<std::string_view> Fields::text(std::string_view name) {
  const JsonValue* field = find(name, JsonType::string);
  return field != nullptr ? std::optional(field->text) : std::nullopt;
}

std::string_view Fields::required_text(std::string_view name) {
  const auto value = text(name);
  if (!value) fail(fmt::format("missing field `{}`", name));
  return value.value_or("");
}

std::optional<std::uint64_t> Fields::number(std::string_view name) {
  const JsonValue* field = find(name, JsonType::number);
  if (field == nullptr) return std::nullopt;
  const auto value = field->as_unsigned();
  if (!value) fail(fmt::format("`{}` must be a whole number from 0 to 2^64-1", name));
  return value;
}

bool Fields::boolean(std::string_view name, bool if_absent) {
  const JsonValue* field = find(name, JsonType::boolean);
  return field != nullptr ? field->is_true() : if_absent;
}

void Fields::fail(std::string message) {
  if (!error_) error_ = Error{std::move(message)};
}

}  // namespace exec_server
