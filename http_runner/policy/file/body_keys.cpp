#include "http_runner/policy/file/body_keys.h"

#include <fmt/core.h>

#include "support/file.h"

namespace exec_server::policy {
namespace {

Result<std::string> parse_mcp_name(std::string_view text) {
  // A deny rule would silently miss its tool.
  if (const auto clean = token_in(text, "the name"); !clean) return clean.error();
  if (text.find(',') != std::string_view::npos) {
    return Error{R"(write each name as an item of its own: ["a", "b"])"};
  }
  if (text.find_first_of("?[{|^$") != std::string_view::npos || text.find(".*") == 0) {
    return Error{"the only wildcard is *, which stands for any text"};
  }
  return std::string(text);
}

Result<std::string> parse_ref_pattern(std::string_view text) {
  if (text.find_first_of(" ,~^:?[\\") != std::string_view::npos)
    return Error{"write each ref as an item of its own; the only wildcard is *"};
  if (text != "*" && (!text.starts_with("refs/") || text.ends_with('/')))
    return Error{"write the whole name, such as refs/heads/main or refs/tags/*"};
  return std::string(text);
}

Result<std::string> parse_argument_pattern(std::string_view text) { return std::string(text); }

void read_arguments(const TomlBlock& block, Rule& rule) {
  const std::optional<TomlBlock> table = block.table("mcp_arguments");
  if (!table) return;
  if (rule.mcp_tools.empty()) block.fail("mcp_arguments", "`mcp_arguments` needs `mcp_tools`");
  for (const std::string& pointer : table->keys()) {
    if (!pointer.starts_with('/')) {
      table->fail(pointer, fmt::format(R"(`{0}` is not a JSON pointer; write "/{0}", in quotes)",
                                       printable(pointer)));
    }
    if (pointer.find("/*") != std::string::npos)
      table->fail(pointer, "a pointer has no wildcard; name an array's item by its number");
    rule.mcp_arguments.emplace_back(pointer, table->list(pointer, &parse_argument_pattern));
  }
}

bool is_sent_only_by_servers(std::string_view method) {
  constexpr std::array<std::string_view, 7> kStarts = {"sampling/",
                                                       "elicitation/",
                                                       "roots/",
                                                       "notifications/message",
                                                       "notifications/resources/",
                                                       "notifications/tools/",
                                                       "notifications/prompts/"};
  return std::ranges::any_of(
      kStarts, [&](std::string_view start) { return to_lower(method).starts_with(start); });
}

// Its author would rely on a rule that does nothing.
void check_can_match(const TomlBlock& block, Effect effect, const Rule& rule) {
  const auto idle = std::ranges::find_if(rule.mcp_methods, is_sent_only_by_servers);
  const bool has_other_use =
      effect == Effect::grant &&
      (!rule.mcp_tools.empty() || !std::ranges::all_of(rule.mcp_methods, is_sent_only_by_servers));
  if (idle != rule.mcp_methods.end() && !has_other_use) {
    block.fail(
        "mcp_methods",
        fmt::format("`{}` can never match: an MCP server sends it, and rules judge only what "
                    "clients send",
                    *idle));
  }
  if (effect == Effect::deny && rule.topic() && !rule.methods.empty() &&
      !is_listed(rule.methods, "POST"))
    block.fail("methods", "the rule can never match, since calls and pushes come by POST");
}

}  // namespace

bool is_only_for_queries(const TomlBlock& block) {
  if (block.has("graphql") && !equals_ignoring_case(block.word("graphql"), "query"))
    block.fail("graphql", R"(`graphql` takes only "query"; leave it out for mutations too)");
  return block.has("graphql");
}

void read_body_keys(const TomlBlock& block, Effect effect, Rule& rule) {
  rule.mcp_tools = block.list("mcp_tools", &parse_mcp_name);
  rule.mcp_methods = block.list("mcp_methods", &parse_mcp_name);
  read_arguments(block, rule);
  const bool is_about_mcp = rule.topic().has_value();
  rule.git_refs =
      block.list("git_refs", &parse_ref_pattern,
                 effect == Effect::grant ? TomlBlock::Empty::fine : TomlBlock::Empty::wrong);
  rule.is_about_git = block.has("git_refs");
  rule.allows_git_delete = block.is_on("git_delete");
  if (rule.allows_git_delete && rule.git_refs.empty())
    block.fail("git_delete", "`git_delete` needs `git_refs`");
  rule.allows_only_queries = is_only_for_queries(block);
  for (const char* key : {"git_refs", "graphql"}) {
    if (!block.has(key)) continue;
    if (is_about_mcp || (block.has("git_refs") && block.has("graphql")))
      block.fail(key, fmt::format("`{}` is about another protocol, so give it its own block", key));
    if (rule.allows_upgrade || rule.allows_tunnel)
      block.fail(key, fmt::format("`{}` cannot be judged on a WebSocket or in a tunnel", key));
  }
  check_can_match(block, effect, rule);
}

}  // namespace exec_server::policy
