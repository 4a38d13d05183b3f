#include "http_runner/policy/file/toml_block.h"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <filesystem>
#include <sstream>

#include "http_runner/policy/file/toml_guard.h"
#include "protocol/headers.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

struct TomlDocument {
  [[noreturn]] void fail(std::size_t line, std::string_view cause) const {
    throw ConfigError(fmt::format("{}:{}: {}", file, line, cause));
  }
  [[noreturn]] void fail(const toml::node& node, std::string_view cause) const {
    fail(node.source().begin.line, cause);
  }

  const std::string& string_of(const toml::node& node, std::string_view key) const {
    if (!node.is_string()) fail(node, fmt::format("`{}` takes text in quotes", key));
    return node.as_string()->get();
  }

  const std::string& one_line_of(const toml::node& node, std::string_view key) const {
    const std::string& text = string_of(node, key);
    if (!is_header_value(text)) fail(node, fmt::format("`{}` holds a control character", key));
    return text;
  }

  std::string file;
  toml::table root;
};

std::vector<const toml::node*> items_of(const toml::node* node) {
  if (node == nullptr) return {};
  if (!node->is_array()) return {node};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *node->as_array()) {
    items.push_back(&item);
  }
  return items;
}

}  // namespace

struct TomlBlock::Table {
  std::shared_ptr<const TomlDocument> document;
  const toml::table* entries;
};

TomlBlock TomlBlock::parse(std::string_view text, const std::string& file) {
  const auto document = std::make_shared<TomlDocument>(TomlDocument{.file = file});
  if (text.find('\0') != std::string_view::npos) {
    document->fail(1, "the file holds NUL bytes; save it as UTF-8 text");
  }
  if (const auto deep_line = find_deep_key(text)) {
    document->fail(*deep_line,
                   fmt::format("a dotted key has more than the limit of {} parts", kMaxKeyParts));
  }
  try {
    document->root = toml::parse(without_byte_order_mark(text));
  } catch (const toml::parse_error& error) {
    const bool lacks_quotes = error.description().ends_with("could not determine value type");
    document->fail(
        error.source().begin.line,
        printable(error.description()) + (lacks_quotes ? "; text needs \"straight quotes\"" : ""));
  }
  return TomlBlock(std::make_shared<Table>(Table{document, &document->root}));
}

void TomlBlock::check_keys(const Keys& known, std::string_view place) const {
  for (const auto& entry : *table_->entries) {
    const std::string_view key = entry.first.str();
    if (std::find(known.begin(), known.end(), key) != known.end()) continue;
    table_->document->fail(entry.first.source().begin.line,
                           key == "mode" || key == "proxy"
                               ? fmt::format("`{}` must stand above the first block", key)
                               : fmt::format("unknown key `{}` {}; the keys are {}", printable(key),
                                             place, fmt::join(known, ", ")));
  }
}

bool TomlBlock::has(std::string_view key) const { return table_->entries->contains(key); }

std::vector<TomlBlock> TomlBlock::blocks(std::string_view key) const {
  std::vector<TomlBlock> found;
  for (const toml::node* item : items_of(table_->entries->get(key))) {
    if (!item->is_table()) {
      table_->document->fail(
          *item,
          key == "sandbox"
              ? "`sandbox` is a table: write [sandbox], and its keys below it"
              : fmt::format("`{0}` is a block: write [[{0}]], and hosts = [...] below it", key));
    }
    found.push_back(TomlBlock(std::make_shared<Table>(Table{table_->document, item->as_table()})));
  }
  return found;
}

std::optional<TomlBlock> TomlBlock::table(std::string_view key) const {
  const toml::node* node = table_->entries->get(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_table() || node->as_table()->empty())
    fail(key, fmt::format(R"(`{}` takes a table, such as {{ "/repo" = ["acme/*"] }})", key));
  return TomlBlock(std::make_shared<Table>(Table{table_->document, node->as_table()}));
}

std::vector<std::string> TomlBlock::keys() const {
  std::vector<std::string> names;
  for (const auto& entry : *table_->entries) {
    names.emplace_back(entry.first.str());
  }
  return names;
}

std::optional<std::string> TomlBlock::text(std::string_view key) const {
  const toml::node* node = table_->entries->get(key);
  if (node == nullptr) return std::nullopt;
  return table_->document->one_line_of(*node, key);
}

std::string TomlBlock::word(std::string_view key) const {
  const std::optional<std::string> whole = text(key);
  if (!whole) return "";
  if (trim(*whole).empty()) fail(key, fmt::format("`{}` must not be empty", key));
  return std::string(trim(*whole));
}

bool TomlBlock::is_on(std::string_view key) const {
  const toml::node* node = table_->entries->get(key);
  if (node == nullptr) return false;
  if (!node->is_boolean()) fail(key, fmt::format("`{}` takes true or false, without quotes", key));
  return node->as_boolean()->get();
}

std::vector<std::string> TomlBlock::arguments(std::string_view key) const {
  const toml::node* node = table_->entries->get(key);
  std::vector<std::string> words;
  for (const toml::node* item : items_of(node)) {
    words.push_back(table_->document->string_of(*item, key));
    if (words.back().find('\0') != std::string::npos) fail(key, fmt::format("`{}` holds NUL", key));
  }
  if (node != nullptr && (!node->is_array() || words.empty() || words.front().empty())) {
    fail(key, fmt::format(R"(`{}` takes a program and its arguments, such as ["gh", "auth", )"
                          R"("token"]; no shell reads it)",
                          key));
  }
  return words;
}

void TomlBlock::for_each_item(
    std::string_view key, Empty empty,
    const std::function<std::optional<Error>(std::string_view)>& take) const {
  const std::vector<const toml::node*> items = items_of(table_->entries->get(key));
  if (items.empty() && has(key) && empty == Empty::wrong) {
    fail(key, fmt::format("`{}` is empty, so the block would match nothing", key));
  }
  for (const toml::node* item : items) {
    const std::string_view value = trim(table_->document->one_line_of(*item, key));
    if (const auto error = take(value)) {
      // What stands before an @ may be a password.
      table_->document->fail(
          *item, fmt::format("`{}` in `{}`: {}", printable(value.substr(value.rfind('@') + 1)), key,
                             error->message));
    }
  }
}

std::string TomlBlock::to_text() const {
  std::ostringstream text;
  text << toml::json_formatter(*table_->entries);
  return text.str();
}

const std::string& TomlBlock::file() const { return table_->document->file; }

std::string TomlBlock::folder() const {
  std::string folder = std::filesystem::path(file()).parent_path();
  // A policy that comes through /dev/stdin or /dev/fd has no folder of its own.
  return folder == "/dev" || folder.ends_with("/fd") ? "" : folder;
}

std::size_t TomlBlock::line(std::string_view key) const {
  const toml::node* node = table_->entries->get(key);
  return (node != nullptr ? node : table_->entries)->source().begin.line;
}

void TomlBlock::fail(std::string_view key, std::string_view cause) const {
  table_->document->fail(line(key), cause);
}

}  // namespace exec_server::policy
