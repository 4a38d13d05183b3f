#include "http_runner/policy/hint.h"

#include <fmt/core.h>

#include "http_runner/policy/host_pattern.h"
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
  if (whole.size() <= kLongestHintedPath) return whole;
  const std::string start = whole.substr(0, whole.rfind('/', kLongestHintedPath) + 1);
  return subject.path().is_surely_under(Path(start)) ? start : whole;
}

bool can_name_client(std::string_view client) {
  // A server that has only these identities refuses `clients`.
  return client != "anonymous" && client != "token" && client != "*" && !client.empty() &&
         trim(client) == client && is_header_value(client) && is_utf8(client);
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

const Rule* mcp_rule_in_reach(const Subject& subject, const RuleSet& allow) {
  const auto overlaps = [&](const Path& prefix) {
    return subject.path().may_be_under(prefix) || Path(prefix_of(subject)).leads_to(prefix);
  };
  for (const RuleSet::Match& match : allow.find_by_host(subject)) {
    const Rule& rule = *match.rule;
    if (rule.is_about_mcp() && allow.compare(match, subject) != Mismatch::scheme_or_port &&
        (rule.is_for(subject.client) || !can_name_client(subject.client)) &&
        (subject.is_tunnel() || rule.paths.empty() ||
         std::any_of(rule.paths.begin(), rule.paths.end(), overlaps))) {
      return &rule;
    }
  }
  return nullptr;
}

AllowBlock allow_block(const Subject& subject, std::vector<std::string> hosts,
                       const RuleSet& allow) {
  AllowBlock block{.hosts = std::move(hosts),
                   .is_upgrade = subject.is_upgrade(),
                   .is_tunnel = subject.is_tunnel()};
  if (!block.is_tunnel) {
    block.methods = methods_of(subject);
    if (std::string prefix = prefix_of(subject); !prefix.empty()) block.paths = {std::move(prefix)};
  }
  if (can_name_client(subject.client)) block.client = subject.client;
  if (subject.mcp_call != nullptr) {
    block.mcp_methods = {subject.mcp_call->method};
    if (!subject.mcp_call->tool.empty()) block.mcp_tools = {subject.mcp_call->tool};
  } else if (!subject.is_raw() && mcp_rule_in_reach(subject, allow) != nullptr) {
    block.mcp_methods = {"initialize"};  // a block with neither key would allow every tool
  }
  return block;
}

std::string allow_flag(const Url& url, bool names_scheme) {
  const std::string_view quote = url.host_kind == HostKind::ipv6 ? "'" : "";
  const std::string scheme = names_scheme ? fmt::format("{}://", url.scheme()) : "";
  return fmt::format("--allow {0}{1}{2}{0}", quote, scheme, host_and_port(url));
}

}  // namespace exec_server::policy
