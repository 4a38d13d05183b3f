#include "http_runner/policy/hint.h"

#include <fmt/core.h>

#include "http_runner/policy/body_rules.h"
#include "http_runner/policy/git_endpoint.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

constexpr std::size_t kMostHintedMethods = 8;
constexpr std::size_t kLongestName = 254;
constexpr std::size_t kLongestHintedPath = 1000;

std::string host_and_port(const Url& url) {
  return fmt::format("{}{}", without_trailing_dots(url.host),
                     url.port == url.default_port() ? "" : fmt::format(":{}", url.port));
}

// None if a rule cannot list them all.
std::set<std::string> methods_of(const Subject& subject) {
  std::set<std::string> methods{to_upper(subject.request.method)};
  for (const std::string_view method : subject.method_overrides) {
    methods.insert(to_upper(method));
  }
  const bool can_be_listed = methods.size() <= kMostHintedMethods && !methods.contains("*") &&
                             std::all_of(methods.begin(), methods.end(), is_http_token);
  return can_be_listed ? methods : std::set<std::string>();
}

// The whole path, which spells out whatever is ambiguous in it.
std::string prefix_of(const Subject& subject) {
  std::string whole = replace_all(subject.request.url.path, "*", "%2A");
  // No prefix can spell out a dot segment.
  while (!subject.request.url.written_path.empty() && whole.size() > 1 &&
         !subject.path().is_surely_under(Path(whole))) {
    whole.resize(
        std::max<std::size_t>(whole.rfind('/', std::min(whole.size() - 1, kLongestHintedPath)), 1));
  }
  if (whole.size() <= kLongestHintedPath) return whole;
  const std::string start = whole.substr(0, whole.rfind('/', kLongestHintedPath) + 1);
  return subject.path().is_surely_under(Path(start)) ? start : whole;
}

bool can_name_client(std::string_view client) {
  // A server that has only these identities refuses `clients`.
  return client != "anonymous" && client != "token" && client.find('*') == std::string_view::npos &&
         !client.empty() && trim(client) == client && is_header_value(client) && is_utf8(client);
}

bool is_plain_mcp_name(std::string_view name) {
  return name.find_first_of("*,?[{|^$") == std::string_view::npos;
}

bool can_be_pattern(const std::string& text) {
  return text.size() <= kLongestHintedPath && text.find('*') == std::string::npos &&
         trim(text) == text && is_header_value(text) && !may_climb(text);
}

}  // namespace

std::optional<std::string> pattern_for(const Url& url) {
  // A star would allow far more, and without its dots "1.2.3.4.." is an address and not a name.
  if (url.host.size() > kLongestName || url.host.find('*') != std::string::npos)
    return std::nullopt;
  std::string text = fmt::format("{}://{}", url.scheme(), host_and_port(url));
  const auto pattern = HostPattern::parse(text);
  const bool is_name = url.host_kind == HostKind::domain;
  if (!pattern || is_name != (pattern->kind == HostPattern::Kind::name)) return std::nullopt;
  return text;
}

const Rule* body_rule_in_reach(const Subject& subject, const RuleSet& allow, Topic topic) {
  const auto overlaps = [&](const Path& prefix) {
    return subject.path().may_be_under(prefix) || Path(prefix_of(subject)).leads_to(prefix);
  };
  for (const RuleSet::Match& match : allow.find_by_host(subject)) {
    const Rule& rule = *match.rule;
    if (rule.topic() == topic && allow.compare(match, subject) != Mismatch::scheme_or_port &&
        (rule.is_for(subject.client) || !can_name_client(subject.client)) &&
        (subject.is_tunnel() || rule.paths.empty() ||
         std::any_of(rule.paths.begin(), rule.paths.end(), overlaps))) {
      return &rule;
    }
  }
  return nullptr;
}

AllowBlock allow_block(const Subject& subject, std::vector<std::string> hosts,
                       const Definition& definition) {
  AllowBlock block{.hosts = std::move(hosts),
                   .is_upgrade = subject.is_upgrade(),
                   .is_tunnel = subject.is_tunnel()};
  if (!block.is_tunnel) {
    block.methods = methods_of(subject);
    if (std::string prefix = prefix_of(subject); !prefix.empty()) block.paths = {std::move(prefix)};
  }
  if (can_name_client(subject.client) && subject.client != definition.only_client)
    block.client = subject.client;
  if (!subject.is_raw() && body_rule_in_reach(subject, definition.allow, Topic::mcp) != nullptr)
    block.mcp_methods = {"initialize"};  // a block with neither key would allow every tool
  return block;
}

bool narrow_to_acts(AllowBlock& block, std::span<const Act* const> acts) {
  constexpr std::size_t kMostHintedRefs = 100;
  block.mcp_methods.clear();
  if (const auto* call = std::get_if<McpCall>(acts.front())) {
    block.mcp_methods = {call->method};
    if (!call->tool.empty()) block.mcp_tools = {call->tool};
    for (const auto& [pointer, text] : call->arguments) {
      if (!text || !can_be_pattern(*text)) return false;
      block.mcp_arguments.emplace(pointer, *text);
    }
    return is_plain_mcp_name(call->method) && is_plain_mcp_name(call->tool);
  }
  if (topic_of(*acts.front()) != Topic::git) return true;
  const std::string path = block.paths.empty() ? "" : *block.paths.begin();
  const auto is_ref = [](const Act* act) { return topic_of(*act) == Topic::git; };
  if (!std::ranges::all_of(acts, is_ref) || !path.ends_with(kPushEndpoint) ||
      acts.size() > kMostHintedRefs)
    return false;
  block.paths = {path.substr(0, std::max<std::size_t>(path.size() - kPushEndpoint.size(), 1))};
  block.methods.clear();
  block.is_git = true;
  for (const Act* act : acts) {
    block.git_refs.insert(std::get<RefUpdate>(*act).ref);
    block.is_git_delete |= std::get<RefUpdate>(*act).is_delete;
  }
  return true;
}

std::string allow_flag(const Url& url, bool names_scheme) {
  const std::string_view quote = url.host_kind == HostKind::ipv6 ? "'" : "";
  const std::string scheme = names_scheme ? fmt::format("{}://", url.scheme()) : "";
  return fmt::format("--allow {0}{1}{2}{0}", quote, scheme, host_and_port(url));
}

}  // namespace exec_server::policy
