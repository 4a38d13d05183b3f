#include "protocol/allow_block.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace exec_server {
namespace {

template <typename Texts>
std::string list_line(std::string_view key, const Texts& texts) {
  std::vector<std::string> items;
  std::transform(texts.begin(), texts.end(), std::back_inserter(items), toml_string);
  return items.empty() ? "" : fmt::format("\n{} = [{}]", key, fmt::join(items, ", "));
}

std::string item_line(std::string_view key, const std::string& text) {
  return text.empty() ? "" : list_line(key, std::array{text});
}

std::string table_line(std::string_view key, const std::map<std::string, std::string>& table) {
  std::vector<std::string> items;
  std::ranges::transform(table, std::back_inserter(items), [](const auto& item) {
    return fmt::format("{} = [{}]", toml_string(item.first), toml_string(item.second));
  });
  return items.empty() ? "" : fmt::format("\n{} = {{ {} }}", key, fmt::join(items, ", "));
}

}  // namespace

std::string toml_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ' || c == 0x7F) {
      result += fmt::format("\\u{:04X}", static_cast<unsigned char>(c));
      continue;
    }
    if (c == '"' || c == '\\') result += '\\';
    result += c;
  }
  return result + '"';
}

std::string AllowBlock::to_toml() const {
  return "[[allow]]" + list_line("hosts", hosts) + list_line("methods", methods) +
         list_line("paths", paths) + item_line("clients", client) +
         list_line("mcp_methods", mcp_methods) + list_line("mcp_tools", mcp_tools) +
         table_line("mcp_arguments", mcp_arguments) + list_line("git_refs", git_refs) +
         (is_git && git_refs.empty() ? "\ngit_refs = []" : "") +
         (is_git_delete ? "\ngit_delete = true" : "") +
         (is_graphql_query ? "\ngraphql = \"query\"" : "") +
         (is_upgrade ? "\nupgrade = true" : "") + (is_tunnel ? "\ntunnel = true" : "") +
         (is_private ? "\nprivate = true" : "");
}

}  // namespace exec_server
