#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace exec_server::policy {

// One table of a policy file. This keeps toml++ in one source file. Whatever is wrong throws
// ConfigError with the file, the line and the cause.
class TomlBlock {
 public:
  using Keys = std::vector<std::string_view>;
  enum class Empty { wrong, fine };  // a list with no items

  // The top of the file.
  static TomlBlock parse(std::string_view text, const std::string& file);

  void check_keys(const Keys& known, std::string_view place) const;
  bool has(std::string_view key) const;

  // Each of these gives nothing if the key is absent. A lone value stands for a list of one.
  std::vector<TomlBlock> blocks(std::string_view key) const;
  // For a table whose keys the user chooses.
  std::optional<TomlBlock> table(std::string_view key) const;
  std::vector<std::string> keys() const;
  std::optional<std::string> text(std::string_view key) const;
  std::string word(std::string_view key) const;  // trimmed, and not empty if it is there
  bool is_on(std::string_view key) const;
  // A list that is taken as it stands, line breaks included. A lone value is an error.
  std::vector<std::string> arguments(std::string_view key) const;
  template <typename T>
  std::vector<T> list(std::string_view key, Result<T> (*parse_item)(std::string_view),
                      Empty empty = Empty::wrong) const {
    std::vector<T> items;
    for_each_item(key, empty, [&](std::string_view item) -> std::optional<Error> {
      auto parsed = parse_item(item);
      if (!parsed) return parsed.error();
      items.push_back(std::move(*parsed));
      return std::nullopt;
    });
    return items;
  }

  std::string to_text() const;  // whatever its layout and comments
  const std::string& file() const;
  std::string folder() const;  // from which its relative paths start; empty for the current one
  // Of the key, or of the block if it has no such key.
  std::size_t line(std::string_view key = "") const;
  [[noreturn]] void fail(std::string_view key, std::string_view cause) const;

 private:
  struct Table;

  explicit TomlBlock(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  void for_each_item(std::string_view key, Empty empty,
                     const std::function<std::optional<Error>(std::string_view)>& take) const;

  std::shared_ptr<const Table> table_;
};

}  // namespace exec_server::policy
