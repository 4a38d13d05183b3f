#pragma once

#include <optional>
#include <span>
#include <string>

#include "protocol/jsonrpc.h"

namespace exec_server {

// Reads the fields of a params object, and keeps the first thing that is wrong with them.
// A field that is null is absent.
class Fields {
 public:
  // The reference also takes an array, with the fields in the order of `positions`.
  Fields(const JsonValue* object, Dialect dialect,
         std::span<const std::string_view> positions = {});

  const JsonValue* find(std::string_view name) const;
  const JsonValue* find(std::string_view name, JsonType type);

  std::optional<std::string_view> text(std::string_view name);
  std::string_view required_text(std::string_view name);
  std::optional<std::uint64_t> number(std::string_view name);
  bool boolean(std::string_view name, bool if_absent);

  void fail(std::string message);
  const std::optional<Error>& error() const { return error_; }

 private:
  const JsonValue* object_;
  std::span<const std::string_view> positions_;
  std::uint64_t key_sizes_ = UINT64_MAX;  // a bit for each, since most fields are absent
  std::optional<Error> error_;
};

}  // namespace exec_server
