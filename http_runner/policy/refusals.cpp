#include "http_runner/policy/refusals.h"

#include <fmt/core.h>

#include "http_runner/policy/remedies.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

constexpr auto kTopicNames = std::to_array<const char*>({"MCP calls", "git's pushes", "GraphQL"});

const char* topic_name(const Rule& rule) {
  return kTopicNames.at(static_cast<std::size_t>(rule.topic().value_or(Topic::mcp)));
}

const char* narrowing_advice(const Rule& rule) {
  if (rule.topic() == Topic::git) return "";
  return rule.topic() == Topic::mcp
             ? ". If the URL is not an MCP server's, narrow the rule with `paths`"
             : ". If the URL is not a GraphQL server's, narrow the rule with `paths`";
}

// `cause`, and then what would lift it. `other_ways` come first.
Refusal with_advice(const Subject& subject, const Definition& definition, std::string_view rule,
                    const std::string& cause, const Result<AllowBlock>& block,
                    std::string_view other_ways, Remedy remedy) {
  if (!block) return {.rule = rule, .reason = cause + ". " + block.error().message, .cause = cause};
  // An allow block would not get past an ask rule.
  const std::string advice = remedy.grant.lifts.empty()
                                 ? fmt::format("To allow it, add {}this to a policy file:\n{}",
                                               other_ways, block->to_toml())
                                 : "`exec-server watch` can grant it";
  remedy.grant.block =
      (remedy.acts.empty() ? block_to_grant(*block, subject, definition) : *block).to_toml();
  return {.rule = rule,
          .reason = cause + ". " + advice,
          .cause = cause,
          .remedy = std::make_shared<Remedy>(std::move(remedy))};
}

Refusal with_question(const Subject& subject, const Definition& definition,
                      const std::vector<const Rule*>& asks, Result<AllowBlock> block,
                      std::vector<Act> acts) {
  Remedy remedy{.acts = std::move(acts), .is_question = true};
  for (const Rule* rule : asks) {
    remedy.grant.lifts.push_back(rule->text);
    remedy.grant.asked_by.push_back(rule->label);
    if (block) block->is_private |= rule->allows_private;
  }
  return with_advice(subject, definition, asks.front()->label,
                     fmt::format("{} is denied by the policy: rule `{}` wants a person's consent",
                                 describe_subject(subject), asks.front()->label),
                     block, "", std::move(remedy));
}

std::string describe_shortfall(const Act& act, const Standing& standing) {
  if (const auto* call = std::get_if<McpCall>(&act)) {
    return call->is_tool_call() && standing.body.offers_tool(call->tool)
               ? "this tool, but not with these arguments"
               : "this server, but not this call";
  }
  const auto* update = std::get_if<RefUpdate>(&act);
  if (update == nullptr) return "only queries";
  return update->is_delete && standing.body.allowing(RefUpdate{update->ref}) != nullptr
             ? "pushing to this ref, but not deleting it"
             : "this repository, but not this ref";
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
    if (mismatch > nearest.mismatch)
      std::tie(nearest.rule, nearest.mismatch) = std::pair(match.rule, mismatch);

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
  if (const auto* update = std::get_if<RefUpdate>(subject.act)) {
    return fmt::format("{} `{}` at {}", update->is_delete ? "deleting" : "a push to",
                       printable(update->ref), place);
  }
  if (const auto* document = std::get_if<GraphqlDocument>(subject.act))
    return fmt::format("a GraphQL {} at {}", document->type, place);
  if (const auto* call = std::get_if<McpCall>(subject.act)) {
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
  if (mismatch == Mismatch::git) return "what is neither a fetch nor a push of git's";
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
  const NearestRule nearest = nearest_rule(subject, definition.allow);
  const std::string cause =
      nearest.rule == nullptr
          ? "no rule allows this host"
          : fmt::format("rule `{}` allows this host, but not {}", nearest.rule->label,
                        describe_mismatch(nearest.mismatch, subject));
  const std::string flag = lifting_flag(subject, nearest, definition);
  auto block = block_for(subject, definition);
  if (block) block->is_private = nearest.rule != nullptr && nearest.rule->allows_private;
  Refusal refusal = with_advice(
      subject, definition, "",
      fmt::format("{} is denied by the policy: {}", describe_subject(subject), cause), block,
      flag.empty() ? "" : flag + ", or ", {.is_question = definition.asks_about_rest});
  refusal.allow_flag = flag;
  return refusal;
}

Refusal asked_by_rules(const Subject& subject, const std::vector<const Rule*>& asks,
                       const Definition& definition) {
  return with_question(subject, definition, asks, block_for(subject, definition), {});
}

Refusal acts_not_allowed(const Subject& subject, const Standing& standing, const RefusedActs& acts,
                         const Definition& definition) {
  constexpr std::size_t kMostShownRefs = 1000;
  const Act& first = *subject.act;
  const bool is_push = topic_of(first) == Topic::git;
  auto block =
      block_for_acts(subject, standing, is_push ? acts.refused : std::vector{&first}, definition);
  // An answer would let through more than its question shows.
  if (!is_push && acts.refused.size() > 1 && (definition.asks_about_rest || !acts.asks.empty()))
    block = Error{"A person can be asked about only one at a time, so send it alone"};
  std::vector<Act> shown;
  if (is_push && acts.all.size() <= kMostShownRefs) {
    shown.assign(acts.all.begin(), acts.all.end());
  } else {
    std::ranges::transform(
        std::span(acts.refused).first(is_push ? std::min(acts.refused.size(), kMostShownRefs) : 1),
        std::back_inserter(shown), [](const Act* act) { return *act; });
  }
  if (!acts.asks.empty())
    return with_question(subject, definition, acts.asks, block, std::move(shown));
  const Rule* covering =
      BodyRules{.allows = standing.body.allows, .limits = standing.body.limits}.covering(
          topic_of(first));
  const Rule& rule = covering != nullptr ? *covering : *standing.allowed_by;
  return with_advice(
      subject, definition, rule.label,
      fmt::format("{} is denied by the policy: rule `{}` allows {}", describe_subject(subject),
                  rule.label, describe_shortfall(first, standing)),
      block, "", {.acts = std::move(shown), .is_question = definition.asks_about_rest});
}

Refusal unreadable_body(const Subject& subject, const Rule& rule, std::string_view doubt) {
  const std::string cause = fmt::format(
      "{} is denied by the policy: rule `{}` is about {}, and {} cannot be judged, since {}",
      describe_subject(subject), rule.label, topic_name(rule),
      rule.topic() == Topic::mcp ? "those of this request" : "this request", doubt);
  return {.rule = rule.label, .reason = cause + narrowing_advice(rule), .cause = cause};
}

const Rule* rule_against_raw(const Subject& subject, const Standing& standing,
                             const Definition& definition) {
  for (const Topic topic : {Topic::mcp, Topic::git}) {
    if (const Rule* rule = standing.body.covering(topic)) return rule;
  }
  // A block for it would either not work, or open every tool.
  return standing.allowed_by == nullptr ? body_rule_in_reach(subject, definition.allow, Topic::mcp)
                                        : nullptr;
}

Refusal raw_past_body_rule(const Subject& subject, const Rule& rule) {
  return {
      rule.label,
      fmt::format("{} is denied by the policy: rule `{}` is about {}, which cannot be judged {}{}",
                  describe_subject(subject), rule.label, topic_name(rule),
                  subject.is_tunnel() ? "in a tunnel" : "on a WebSocket",
                  subject.is_tunnel() ? "" : narrowing_advice(rule))};
}

Refusal private_address(const Subject& subject, const Standing& standing, const IpAddress& address,
                        const Definition& definition) {
  const Rule* rule = standing.allowed_by;
  const Url& url = subject.request.url;
  // Under a wildcard the address stays out of it, or a client could map the private network.
  const bool is_named =
      rule != nullptr && std::ranges::any_of(rule->hosts, [&](const HostPattern& host) {
        return host.kind == HostPattern::Kind::name && host.name == subject.name;
      });
  std::string other_way;
  if (rule != nullptr && rule->label == kFlagRuleLabel) {
    const std::string port = url.port == url.default_port() ? "" : fmt::format(":{}", url.port);
    other_way = !is_named       ? fmt::format("--allow ADDRESS{} with that address, or ", port)
                : address.is_v6 ? fmt::format("--allow '[{}]{}', or ", address.to_string(), port)
                                : fmt::format("--allow {}{}, or ", address.to_string(), port);
  } else if (rule != nullptr && !rule->is_granted) {
    other_way = fmt::format("private = true to rule `{}`, or ", rule->label);
  }
  auto block = block_for(subject, definition);
  if (block) block->is_private = true;
  return with_advice(
      subject, definition, "builtin:private-address",
      fmt::format("{} is denied by the policy: the host has a loopback, private or "
                  "other special address{}",
                  describe_subject(subject), is_named ? ", " + address.to_string() : ""),
      block, other_way, {.is_question = definition.asks_about_rest});
}

Refusal metadata_address(const Subject& subject, const Standing& standing, const IpAddress& address,
                         const Definition& definition) {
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
                      allow_block(subject, hosts, definition).to_toml())};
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
