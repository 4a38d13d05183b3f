#include "http_runner/policy/policy.h"

#include <set>

#include "http_runner/policy/address_class.h"
#include "http_runner/policy/refusals.h"
#include "protocol/url_host.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

// A range so wide that it means "anywhere" was not written with such an address in mind.
bool names_address(const RuleSet::Matches& matches, AddressClass address_class) {
  return std::any_of(matches.begin(), matches.end(), [&](const RuleSet::Match& match) {
    const IpRange& range = match.pattern->range;
    return address_class == AddressClass::metadata ? is_metadata_range(range)
                                                   : range.prefix_length > 0;
  });
}

// One that only the address has brought to light, after the calls in the body were judged.
const Rule* late_mcp_rule(const Definition& definition, const Subject& subject,
                          const Standing& standing, const IpAddress& address) {
  if (subject.address ||
      (subject.request.body.is_empty() && !subject.is_raw() && subject.mcp_call == nullptr)) {
    return nullptr;
  }
  const std::vector<const Rule*>& known = standing.mcp.denies;
  for (const RuleSet::Match& match : definition.mcp_deny.find_by_address(subject, address)) {
    if (std::find(known.begin(), known.end(), match.rule) == known.end()) return match.rule;
  }
  return nullptr;
}

bool names_loopback(const HostPattern& pattern) {
  return pattern.kind == HostPattern::Kind::range ? pattern.range.base.is_loopback()
                                                  : is_localhost(pattern.name);
}

}  // namespace

Standing Policy::judge(const Subject& subject) const {
  // Not even report mode lets a tunnel through that no rule allows.
  if (subject.is_tunnel() && definition_.allow.find(subject).empty()) {
    const auto denials = definition_.deny.find(subject);
    return {.refusal = denials.empty() ? not_allowed(subject, definition_)
                                       : denied_by_rule(subject, *denials.front().rule)};
  }
  Standing standing = definition_.mode == Mode::open ? Standing() : judge_by_rules(subject);
  if (standing.refusal) standing.refusal->is_enforced = definition_.mode == Mode::enforce;

  std::optional<IpAddress> address = subject.address;
  if (!address && is_proxied(subject.request.url)) address = well_known_address(subject.name);
  if (!address) return standing;
  auto refusal = judge_address(subject, standing, *address);
  if (refusal && (!standing.refusal || (refusal->is_enforced && !standing.refusal->is_enforced))) {
    standing.refusal = std::move(refusal);
  }
  return standing;
}

Standing Policy::judge_by_rules(const Subject& subject) const {
  if (auto refusal = refuse_evasion(subject.request)) return {.refusal = std::move(refusal)};
  if (const auto denials = definition_.deny.find(subject); !denials.empty()) {
    return {.refusal = denied_by_rule(subject, *denials.front().rule)};
  }
  const RuleSet::Matches matches = definition_.allow.find(subject);
  if (matches.empty()) return {.refusal = not_allowed(subject, definition_)};
  Standing standing{.allowed_by = matches.front().rule};
  for (const RuleSet::Match& match : matches) {
    standing.allows_private |= match.rule->allows_private;
    standing.allows_loopback |= is_localhost(match.pattern->name);
  }
  if (!definition_.has_mcp_rules) return standing;
  McpRules mcp = find_mcp_rules(subject, matches);
  if (const Rule* rule = mcp.covering(); rule != nullptr && subject.is_raw()) {
    standing.refusal = raw_to_mcp_server(subject, *rule);
  } else if (rule != nullptr) {
    standing.mcp = std::move(mcp);
  }
  return standing;
}

McpRules Policy::find_mcp_rules(const Subject& subject, const RuleSet::Matches& allows) const {
  McpRules rules;
  for (const RuleSet::Match& match : definition_.mcp_deny.find(subject)) {
    rules.denies.push_back(match.rule);
  }
  // A rule covers its server also where it does not allow upgrades and tunnels.
  const RuleSet& allow = definition_.allow;
  for (const RuleSet::Match& match : subject.is_raw() ? allow.find_by_host(subject) : allows) {
    const Mismatch mismatch = subject.is_raw() ? allow.compare(match, subject) : Mismatch::none;
    if (mismatch == Mismatch::none || mismatch >= Mismatch::upgrade)
      rules.allows.push_back(match.rule);
  }
  return rules;
}

std::optional<Refusal> Policy::judge_mcp_call(const Subject& subject, const Standing& standing,
                                              const McpCall& call) const {
  const Rule* denial = standing.mcp.denying(call);
  if (denial == nullptr && standing.mcp.allowing(call) != nullptr) return std::nullopt;
  Subject caller = subject;
  caller.mcp_call = &call;
  Refusal refusal = denial != nullptr
                        ? denied_by_rule(caller, *denial)
                        : mcp_call_not_allowed(caller, *standing.allowed_by, definition_.allow);
  refusal.is_enforced = definition_.mode == Mode::enforce;
  return refusal;
}

std::optional<Refusal> Policy::judge_address(const Subject& subject, const Standing& standing,
                                             const IpAddress& address) const {
  const AddressClass address_class = classify(address);
  const auto is_named = [&] {
    return names_address(definition_.allow.find_by_address(subject, address), address_class);
  };
  // Report mode lifts neither of these two: it is never looser than having no policy, and secrets
  // go to localhost in the clear.
  if (address_class == AddressClass::metadata && !is_named()) {
    return metadata_address(subject, standing, address, definition_.allow);
  }
  if (definition_.mode == Mode::open) return std::nullopt;
  if (is_localhost(subject.name) && !address.is_loopback()) return false_localhost(subject);

  std::optional<Refusal> refusal;
  if (const auto denials = definition_.deny.find_by_address(subject, address); !denials.empty()) {
    refusal = denied_by_rule(subject, *denials.front().rule);
  } else if (const Rule* rule = late_mcp_rule(definition_, subject, standing, address)) {
    refusal = unreadable_for_mcp(subject, *rule, "the rule has its address, and the URL a name");
  } else if (address_class == AddressClass::special && !standing.allows_private &&
             !standing.allows_loopback && !is_named()) {
    refusal = private_address(subject, standing, definition_.allow);
  }
  if (refusal) refusal->is_enforced = definition_.mode == Mode::enforce;
  return refusal;
}

SecretChoice Policy::choose_secrets(const Subject& subject) const {
  const Request& request = subject.request;
  if (!has_secrets() && request.secret_headers.empty()) return {};
  const bool is_loopback =
      subject.address ? subject.address->is_loopback() : is_localhost(subject.name);
  const bool is_confidential = request.url.is_https || (is_loopback && !is_proxied(request.url));

  SecretChoice choice;
  RuleSet::Matches matches = definition_.secret_scopes.find(subject);
  // Report mode lets such a request through, but it could carry a secret off.
  if (!matches.empty() && refuse_evasion(request)) matches.clear();
  std::erase_if(matches, [&](const RuleSet::Match& match) {
    if (is_confidential || match.pattern->scheme == HostPattern::Scheme::http) return false;
    choice.need_https.push_back(&definition_.secrets[match.position]);
    return true;
  });

  // A header or a parameter carries one secret: the one that the client names, or else the first in
  // the file.
  const auto use = [&](const Secret& secret, std::string_view prefix) {
    const auto shares_place = [&](const SecretUse& other) {
      return other.secret->header == secret.header && other.secret->query == secret.query;
    };
    if (std::any_of(choice.uses.begin(), choice.uses.end(), shares_place)) return false;
    choice.uses.push_back({&secret, secret.is_basic() ? std::string_view(secret.prefix) : prefix});
    return true;
  };
  for (const SecretHeader& header : request.secret_headers) {
    const bool is_granted = std::any_of(matches.begin(), matches.end(), [&](const auto& match) {
      const Secret& secret = definition_.secrets[match.position];
      return secret.name == header.secret && equals_ignoring_case(secret.header, header.name) &&
             use(secret, header.prefix);
    });
    if (!is_granted && choice.refused == nullptr) choice.refused = &header;
  }
  for (const RuleSet::Match& match : matches) {
    const Secret& secret = definition_.secrets[match.position];
    if (!secret.is_on_request) use(secret, secret.prefix);
  }
  return choice;
}

bool Policy::wants_tunnel(const Url& url, std::string_view client) const {
  const Request request{.method = "CONNECT", .url = url, .kind = RequestKind::tunnel};
  const Subject subject(request, client);
  // Where a deny covers some of its requests, the others can still be judged one by one.
  return !definition_.allow.find(subject).empty() && !judge(subject).refusal;
}

NamedPorts Policy::named_ports(std::optional<std::string_view> client) const {
  std::set<std::uint16_t> all;
  std::set<std::uint16_t> loopback;
  bool has_any = false;
  for (const Rule& rule : definition_.allow.rules()) {
    if (client && !rule.is_for(*client)) continue;
    for (const HostPattern& host : rule.hosts) {
      if (host.port) all.insert(*host.port);
      if (!names_loopback(host)) continue;
      has_any |= host.has_any_port;
      if (host.scheme != HostPattern::Scheme::https) loopback.insert(host.port.value_or(80));
      if (host.scheme != HostPattern::Scheme::http) loopback.insert(host.port.value_or(443));
    }
  }
  return {{all.begin(), all.end()}, {loopback.begin(), loopback.end()}, has_any};
}

const Proxy* Policy::proxy_for(const Url& url) const {
  return definition_.proxies ? definition_.proxies->choose(url) : nullptr;
}

bool Policy::has_secret_on_request() const {
  return std::any_of(definition_.secrets.begin(), definition_.secrets.end(),
                     [](const Secret& secret) { return secret.is_on_request; });
}

std::vector<std::string> Policy::secret_texts() const {
  std::vector<std::string> texts;
  for (const Secret& secret : definition_.secrets) {
    if (const auto value = secret.state->value()) value->list_echoes(texts);
  }
  return texts;
}

}  // namespace exec_server::policy
