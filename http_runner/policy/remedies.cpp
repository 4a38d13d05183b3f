#include "http_runner/policy/remedies.h"

#include <fmt/core.h>

#include "http_runner/policy/git_endpoint.h"

namespace exec_server::policy {
namespace {

AllowBlock for_fetching(AllowBlock block, const Subject& subject) {
  const std::string& path = subject.request.url.path;
  const std::size_t end = path.rfind(path.ends_with("/info/refs") ? "/info/refs" : "/git-");
  block.paths = {replace_all(path.substr(0, std::max<std::size_t>(end, 1)), "*", "%2A")};
  block.methods.clear();
  block.mcp_methods.clear();
  block.is_git = true;
  return block;
}

bool is_host_unlimited(const Subject& subject, const Definition& definition) {
  const auto limits = [&](const RuleSet::Match& match) {
    return !match.rule->is_granted &&
           definition.allow.compare(match, subject) != Mismatch::scheme_or_port;
  };
  const auto has_paths = [](const RuleSet::Match& match) { return !match.rule->paths.empty(); };
  return std::ranges::none_of(definition.allow.find_by_host(subject), limits) &&
         std::ranges::none_of(definition.ask.find(subject), has_paths);
}

}  // namespace

Result<AllowBlock> block_for(const Subject& subject, const Definition& definition) {
  const auto host = pattern_for(subject.request.url);
  if (!host) return Error{"No host pattern can name such a host"};
  AllowBlock block = allow_block(subject, {*host}, definition);
  if (subject.act != nullptr || !block.mcp_methods.empty()) return block;
  const Rule* lifted = body_rule_in_reach(subject, definition.allow, Topic::graphql);
  const auto covers = [&](const Path& prefix) { return subject.path().is_surely_under(prefix); };
  block.is_graphql_query =
      lifted != nullptr && !subject.is_raw() && std::ranges::any_of(lifted->paths, covers);
  if (block.is_graphql_query) return block;
  if (lifted == nullptr && (block.methods.empty() || block.methods.contains("POST"))) {
    lifted = body_rule_in_reach(subject, definition.allow, Topic::git);
    if (lifted != nullptr && is_git_endpoint(subject)) return for_fetching(block, subject);
  }
  if (lifted == nullptr) return block;
  return Error{fmt::format("A block for it would lift the limits of rule `{}`", lifted->label)};
}

Result<AllowBlock> block_for_acts(const Subject& subject, const Standing& standing,
                                  std::span<const Act* const> acts, const Definition& definition) {
  auto block = block_for(subject, definition);
  if (!block) return block;
  const auto* call = std::get_if<McpCall>(acts.front());
  // A block cannot say that an argument is missing, and would admit any.
  const bool lacks_argument =
      call != nullptr && call->is_tool_call() && standing.body.allowing(*call) == nullptr &&
      call->arguments.size() < standing.body.judged_arguments(call->tool).size();
  const bool is_narrow = !lacks_argument && narrow_to_acts(*block, acts);
  // A session's endpoint is another each time, and has the rules of its stream.
  if (subject.endpoint_of && call != nullptr)
    block->paths = {replace_all(subject.endpoint_of->streams.front().path, "*", "%2A")};
  if (is_narrow && !contain([&] { parse_block(block->to_toml()); })) return block;
  return Error{call != nullptr ? "No pattern can name only such a call"
                               : "No block can name only these refs"};
}

AllowBlock block_to_grant(AllowBlock block, const Subject& subject, const Definition& definition) {
  const Headers& headers = subject.request.headers;
  const std::set<std::string> reads{"GET", "HEAD"};
  if (subject.is_raw() || block.is_graphql_query) return block;
  if (is_git_endpoint(subject)) return for_fetching(std::move(block), subject);
  if (definition.asks_about_rest && subject.request.method == "POST" &&
      offers_item(headers, "accept", "application/json") &&
      offers_item(headers, "accept", "text/event-stream")) {
    block.mcp_methods = {"initialize"};
    block.methods.clear();  // a session also has GET and DELETE
  } else if (!block.methods.empty() && std::ranges::includes(reads, block.methods) &&
             is_host_unlimited(subject, definition)) {
    block.methods = reads;
    block.paths.clear();
  }
  return block;
}

Rule parse_block(const std::string& block) {
  return parse_policies({{"the grant", block}}, {.has_client_identities = true})
      .allow.rules()
      .at(0);
}

}  // namespace exec_server::policy
