#include "http_runner/policy/file/sandbox_table.h"

#include <filesystem>

#include "support/process.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

bool is_name_of(std::string_view text, char punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return is_letter(c) || is_digit(c) || c == punctuation;
  });
}

Result<std::string> parse_sandbox_path(std::string_view text) {
  if (text.empty()) return Error{"a path must not be empty"};
  if (text.starts_with('~') && text.size() > 1 && text[1] != '/') {
    return Error{"only ~/ stands for a home"};
  }
  if (text.find('*') != std::string_view::npos) return Error{"a path has no wildcards"};
  return expand_path(text);
}

Result<std::string> parse_variable_name(std::string_view text) {
  if (is_name_of(text, '_')) return std::string(text);
  return Error{R"(write each variable's name as an item of its own: ["A", "B"])"};
}

}  // namespace

void SandboxTable::add(const TomlBlock& table) {
  table.check_keys({"read", "write", "socket", "hide", "env", "settings", "home"}, "in [sandbox]");
  const auto add_paths = [&](std::string_view key, std::vector<std::string>& paths) {
    for (const std::string& path : table.list(key, &parse_sandbox_path, TomlBlock::Empty::fine)) {
      if (path.empty()) continue;
      paths.push_back(std::filesystem::absolute(std::filesystem::path(table.folder()) / path));
    }
  };
  add_paths("read", read);
  add_paths("write", write);
  add_paths("socket", socket);
  add_paths("hide", hide);
  add_paths("settings", settings);
  std::ranges::move(table.list("env", &parse_variable_name, TomlBlock::Empty::fine),
                    std::back_inserter(env));
  if (!table.has("home")) return;
  homes.push_back(table.word("home"));
  if (!is_name_of(homes.back(), '-')) {
    table.fail("home", R"(`home` is a name of letters, digits and hyphens, such as "agent")");
  }
}

void SandboxTable::add(const SandboxTable& other) {
  using Table = SandboxTable;
  for (const auto list : {&Table::read, &Table::write, &Table::socket, &Table::hide, &Table::env,
                          &Table::settings, &Table::homes}) {
    std::ranges::copy(other.*list, std::back_inserter(this->*list));
  }
}

std::string expand_path(std::string_view text) {
  if (!text.starts_with('~') && !text.starts_with('$')) return std::string(text);
  const std::size_t slash = std::min(text.find('/'), text.size());
  std::string_view name = text.substr(1, slash - 1);
  if (name.starts_with('{') && name.ends_with('}')) name = name.substr(1, name.size() - 2);
  const std::string start =
      text[0] == '~' ? home_folder() : environment_variable(std::string(name));
  return start.empty() ? "" : start + std::string(text.substr(slash));
}

}  // namespace exec_server::policy
