#include "http_runner/policy/refusals.h"

#include <fmt/core.h>

#include "http_runner/policy/hint.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

bool is_plain_mcp_name(std::string_view name) {
  return name.find_first_of("*,?[{|^$") == std::string_view::npos;
}

// Ends a refusal. `other_ways` come first.
std::string advice(const Subject& subject, const RuleSet& allow, std::string_view other_ways,
                   bool is_private = false) {
  const auto host = pattern_for(subject.request.url);
  if (!host) return "No host pattern can name such a host";
  const McpCall* call = subject.mcp_call;
  if (call != nullptr && !(is_plain_mcp_name(call->method) && is_plain_mcp_name(call->tool))) {
    return "No pattern can name only such a call";
  }
  AllowBlock block = allow_block(subject, {*host}, allow);
  block.is_private = is_private;
  return fmt::format("To allow it, add {}this to a policy file:\n{}", other_ways, block.to_toml());
}

struct NearestRule {
  const Rule* rule = nullptr;
  Mismatch mismatch = Mismatch::none;
  bool file_has_host = false;
};

// Of the rules for the request's host, the one that it gets furthest with.
NearestRule nearest_rule(const Subject& subject, const RuleSet& allow) {
  NearestRule nearest;
  for (const RuleSet::Match& match : allow.find_by_host(subject)) {
    const Mismatch mismatch = allow.compare(match, subject);
    if (mismatch > nearest.mismatch) nearest = {match.rule, mismatch, nearest.file_has_host};
    nearest.file_has_host |= match.rule->label != kFlagRuleLabel;
  }
  return nearest;
}

// None where the file allows the host with limits, since the flag would lift them all.
std::string lifting_flag(const Subject& subject, const NearestRule& nearest,
                         const Definition& definition) {
  const Url& url = subject.request.url;
  if (subject.is_tunnel() || !pattern_for(url)) return "";
  if (nearest.mismatch > Mismatch::scheme_or_port) {
    return nearest.rule->label == kFlagRuleLabel ? "--allow-upgrade" : "";
  }
  const bool needs_upgrade = subject.is_upgrade() && !definition.flag_allows_upgrade;
  // Without its scheme, the flag would also cover the one that the file limits.
  return allow_flag(url, nearest.file_has_host) + (needs_upgrade ? " --allow-upgrade" : "");
}

// The header goes out as written, so unlike a URL it is not normalised first.
bool names_same_site(std::string_view host_header, const Url& url) {
  std::string_view host = trim(host_header);
  const std::string port = fmt::format(":{}", url.port);
  if (host.ends_with(port)) {
    host.remove_suffix(port.size());
  } else if (url.port != url.default_port()) {
    return false;
  }
  return equals_ignoring_case(without_trailing_dots(host), without_trailing_dots(url.host));
}

}  // namespace

std::string describe_subject(const Subject& subject) {
  const Url& url = subject.request.url;
  if (subject.is_tunnel()) return fmt::format("a tunnel to {}:{}", printable(url.host), url.port);
  const std::string place = printable(url.without_query(), 300);
  if (const McpCall* call = subject.mcp_call) {
    return fmt::format("the MCP {} `{}` at {}", call->is_tool_call() ? "tool" : "method",
                       printable(call->is_tool_call() ? call->tool : call->method), place);
  }
  return fmt::format("{} {}", printable(subject.request.method, 40), place);
}

std::string describe_mismatch(Mismatch mismatch, const Subject& subject) {
  if (mismatch == Mismatch::scheme_or_port) return "this scheme and port";
  if (mismatch == Mismatch::client) {
    return fmt::format("the client `{}`", printable(subject.client));
  }
  if (mismatch == Mismatch::upgrade) return "a WebSocket";
  if (mismatch == Mismatch::tunnel) return "a tunnel";
  if (mismatch == Mismatch::method) {
    return subject.method_overrides.empty() ? "this method"
                                            : "this method with its override header";
  }
  return subject.path().is_ambiguous() ? "a path that an origin could read in two ways"
                                       : "this path";
}

std::string describe_unenforced(const std::string& reason) {
  return "would deny, but report mode lets it through; the refusal would read: " + reason;
}

Refusal denied_by_rule(const Subject& subject, const Rule& rule) {
  const bool is_partial = !rule.methods.empty() || !rule.paths.empty();
  return {
      rule.label,
      fmt::format("{} is denied by the policy's rule `{}`{}", describe_subject(subject), rule.label,
                  subject.is_tunnel() && is_partial ? ", which a tunnel would get around" : "")};
}

Refusal not_allowed(const Subject& subject, const Definition& definition) {
  if (subject.is_raw()) {
    // A block for it would either not work, or open every tool.
    const RuleSet::Matches denies = definition.mcp_deny.find(subject);
    const Rule* rule =
        denies.empty() ? mcp_rule_in_reach(subject, definition.allow) : denies.front().rule;
    if (rule != nullptr) return raw_to_mcp_server(subject, *rule);
  }
  const NearestRule nearest = nearest_rule(subject, definition.allow);
  const std::string cause =
      nearest.rule == nullptr
          ? "no rule allows this host"
          : fmt::format("rule `{}` allows this host, but not {}", nearest.rule->label,
                        describe_mismatch(nearest.mismatch, subject));
  const std::string flag = lifting_flag(subject, nearest, definition);
  const bool is_private = nearest.rule != nullptr && nearest.rule->allows_private;
  return {.reason = fmt::format(
              "{} is denied by the policy: {}. {}", describe_subject(subject), cause,
              advice(subject, definition.allow, flag.empty() ? "" : flag + ", or ", is_private)),
          .allow_flag = flag};
}

Refusal mcp_call_not_allowed(const Subject& subject, const Rule& rule, const RuleSet& allow) {
  const std::string cause =
      fmt::format("{} is denied by the policy: rule `{}` allows this server, but not this call",
                  describe_subject(subject), rule.label);
  return {.rule = rule.label, .reason = cause + ". " + advice(subject, allow, ""), .cause = cause};
}

Refusal unreadable_for_mcp(const Subject& subject, const Rule& rule, std::string_view doubt) {
  const std::string cause = fmt::format(
      "{} is denied by the policy: rule `{}` is about MCP calls, and those of this request cannot "
      "be judged, since {}",
      describe_subject(subject), rule.label, doubt);
  return {.rule = rule.label,
          .reason = cause + ". If the URL is not an MCP server's, narrow the rule with `paths`",
          .cause = cause};
}

Refusal raw_to_mcp_server(const Subject& subject, const Rule& rule) {
  return {rule.label,
          fmt::format("{} is denied by the policy: rule `{}` is about MCP calls, which cannot be "
                      "judged {}",
                      describe_subject(subject), rule.label,
                      subject.is_tunnel() ? "in a tunnel"
                                          : "on a WebSocket. If the URL is not an MCP server's, "
                                            "narrow the rule with `paths`")};
}

Refusal private_address(const Subject& subject, const Standing& standing, const RuleSet& allow) {
  // The address stays out of it: a client has no need to map the private network.
  const Rule* rule = standing.allowed_by;
  const Url& url = subject.request.url;
  std::string other_way;
  if (rule != nullptr && rule->label == kFlagRuleLabel) {
    other_way = fmt::format("--allow ADDRESS{} with that address, or ",
                            url.port == url.default_port() ? "" : fmt::format(":{}", url.port));
  } else if (rule != nullptr) {
    other_way = fmt::format("private = true to rule `{}`, or ", rule->label);
  }
  return {"builtin:private-address",
          fmt::format("{} is denied by the policy: the host has a loopback, private or other "
                      "special address. {}",
                      describe_subject(subject), advice(subject, allow, other_way, true))};
}

Refusal metadata_address(const Subject& subject, const Standing& standing, const IpAddress& address,
                         const RuleSet& allow) {
  const Url& url = subject.request.url;
  const IpAddress plain = address.unmapped();
  const HostPattern pattern{
      .kind = HostPattern::Kind::range,
      .scheme = url.is_https ? HostPattern::Scheme::https : HostPattern::Scheme::http,
      .range = {plain, plain.bit_count()},
      .port = url.port == url.default_port() ? std::nullopt : std::optional(url.port)};
  std::vector<std::string> hosts{pattern.to_string()};
  if (const auto name = pattern_for(url); name && !subject.address && !standing.allowed_by) {
    hosts.push_back(*name);
  }
  return {"builtin:metadata-address",
          fmt::format("{} is denied: {} is a link-local or cloud metadata address. To allow it, "
                      "add this to a policy file:\n{}",
                      describe_subject(subject), address.to_string(),
                      allow_block(subject, hosts, allow).to_toml())};
}

Refusal false_localhost(const Subject& subject) {
  return {"builtin:localhost",
          describe_subject(subject) +
              " is denied by the policy: a localhost name must resolve to loopback"};
}

std::optional<Refusal> refuse_evasion(const Request& request) {
  // TRACK is IIS's name for TRACE.
  for (const std::string_view method : {"CONNECT", "TRACE", "TRACK"}) {
    if (!equals_ignoring_case(request.method, method)) continue;
    if (method == "CONNECT" && request.kind == RequestKind::tunnel) continue;
    return Refusal{"builtin:method", fmt::format("{} is always denied under a policy", method)};
  }
  for (const Header& header : request.headers) {
    const std::string_view name = header.name;
    if (name == "upgrade" && !(request.kind == RequestKind::upgrade &&
                               equals_ignoring_case(header.value, "websocket"))) {
      return Refusal{"builtin:upgrade", "an Upgrade header is always denied under a policy"};
    }
    if (name == "host" && !names_same_site(header.value, request.url)) {
      return Refusal{"builtin:host-header",
                     "a Host header that differs from the URL is always denied under a policy"};
    }
  }
  return std::nullopt;
}

Refusal unavailable_secret(const Subject& subject, const SecretHeader& header) {
  return {"builtin:value-env-var",
          fmt::format("http/request header {} cannot use executor environment variable {}: "
                      "valueEnvVar needs a secret declared for this request and header. To declare "
                      "it, add to the --policy file:\n[[secret]]\nenv = {}\nhosts = [{}]\n"
                      "header = {}\non_request = true",
                      printable(header.name), printable(header.secret),
                      toml_string(printable(header.secret)),
                      toml_string(pattern_for(subject.request.url).value_or("HOST")),
                      toml_string(printable(header.name)))};
}

}  // namespace exec_server::policy
