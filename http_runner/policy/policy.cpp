#include "http_runner/policy/policy.h"

#include <set>

#include "http_runner/policy/address_class.h"
#include "http_runner/policy/refusals.h"
#include "http_runner/policy/remedies.h"
#include "protocol/url_host.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

// A range so wide that it means "anywhere" was not written with such an address in mind.
bool names_address(const RuleSet::Matches& matches, AddressClass address_class) {
  return std::any_of(matches.begin(), matches.end(), [&](const RuleSet::Match& match) {
    const IpRange& range = match.pattern->range;
    return address_class == AddressClass::metadata
               ? is_metadata_range(range) && !match.rule->is_granted
               : range.prefix_length > 0;
  });
}

// One that only the address has brought to light, after the body was judged.
const Rule* late_body_rule(const Definition& definition, const Subject& subject,
                           const Standing& standing, const IpAddress& address) {
  if (subject.address ||
      (subject.request.body.is_empty() && !subject.is_raw() && subject.act == nullptr)) {
    return nullptr;
  }
  for (const auto& [rules, known] : {std::pair(&definition.body_deny, &standing.body.denies),
                                     std::pair(&definition.body_ask, &standing.body.asks)}) {
    for (const RuleSet::Match& match : rules->find_by_address(subject, address)) {
      if (std::ranges::count(*known, match.rule) == 0) return match.rule;
    }
  }
  return nullptr;
}

void add_rules(const RuleSet::Matches& matches, std::vector<const Rule*>& rules) {
  for (const RuleSet::Match& match : matches) {
    if (std::ranges::count(rules, match.rule) == 0) rules.push_back(match.rule);
  }
}

std::vector<const Rule*> not_lifted(const RuleSet::Matches& asks, const Standing& standing) {
  std::vector<const Rule*> rules;
  add_rules(asks, rules);
  std::erase_if(rules, [&](const Rule* rule) { return is_listed(standing.lifted, rule->text); });
  return rules;
}

bool names_loopback(const HostPattern& pattern) {
  return pattern.kind == HostPattern::Kind::range ? pattern.range.base.is_loopback()
                                                  : is_localhost(pattern.name);
}

}  // namespace

Standing Policy::judge(const Subject& subject) const {
  // Not even report mode lets a tunnel through that no rule allows.
  const bool lacks_tunnel = subject.is_tunnel() && !definition_.allows_any_tunnel &&
                            definition_.allow.find(subject).empty();
  Standing standing =
      definition_.mode == Mode::open && !lacks_tunnel ? Standing() : judge_by_rules(subject);
  if (standing.refusal)
    standing.refusal->is_enforced = definition_.mode == Mode::enforce || lacks_tunnel;

  std::optional<IpAddress> address = subject.address;
  if (!address && is_proxied(subject.request.url)) address = well_known_address(subject.name);
  if (!address) return standing;
  auto refusal = judge_address(subject, standing, *address);
  if (refusal && (!standing.refusal || (refusal->is_enforced && !standing.refusal->is_enforced))) {
    standing.refusal = std::move(refusal);
  } else if (refusal && !refusal->remedy && standing.refusal->remedy) {
    // No answer would help.
    if (std::exchange(standing.refusal->remedy, nullptr)->is_question)
      standing.refusal = std::move(refusal);
  }
  return standing;
}

Standing Policy::judge_by_rules(const Subject& subject) const {
  if (auto refusal = refuse_evasion(subject.request)) return {.refusal = std::move(refusal)};
  if (const auto denials = definition_.deny.find(subject); !denials.empty()) {
    return {.refusal = denied_by_rule(subject, *denials.front().rule)};
  }
  RuleSet::Matches matches = definition_.allow.find(subject);
  Standing standing;
  const bool has_own_rule = !matches.empty();
  if (definition_.has_body_rules) {
    standing.body = find_body_rules(subject, matches);
    if (subject.endpoint_of) add_rules_of_streams(subject, matches, standing.body);
  }
  for (const RuleSet::Match& match : matches) {
    standing.allows_private |= match.rule->allows_private;
    // The rule of its stream names this very address, though not this path.
    standing.allows_private |= !has_own_rule && match.pattern->range.prefix_length > 0;
    standing.allows_loopback |= is_localhost(match.pattern->name);
    standing.lifted.insert(standing.lifted.end(), match.rule->lifts.begin(),
                           match.rule->lifts.end());
  }
  if (!matches.empty()) standing.allowed_by = matches.front().rule;
  const auto asks = definition_.ask.rules().empty()
                        ? std::vector<const Rule*>()
                        : not_lifted(definition_.ask.find(subject), standing);
  if (const Rule* rule =
          subject.is_raw() ? rule_against_raw(subject, standing, definition_) : nullptr) {
    standing.refusal = raw_past_body_rule(subject, *rule);
  } else if (!asks.empty()) {
    standing.refusal = asked_by_rules(subject, asks, definition_);
  } else if (matches.empty()) {
    standing.refusal = not_allowed(subject, definition_);
  }
  if (standing.refusal) standing.body = {};
  return standing;
}

BodyRules Policy::find_body_rules(const Subject& subject, const RuleSet::Matches& allows) const {
  BodyRules rules;
  add_rules(definition_.body_deny.find(subject), rules.denies);
  add_rules(definition_.body_ask.find(subject), rules.asks);
  // A rule about MCP covers its server also where it does not allow upgrades and tunnels.
  const RuleSet& allow = definition_.allow;
  for (const RuleSet::Match& match : subject.is_raw() ? allow.find_by_host(subject) : allows) {
    const Mismatch mismatch = subject.is_raw() ? allow.compare(match, subject) : Mismatch::none;
    if (mismatch == Mismatch::none ||
        (mismatch >= Mismatch::upgrade && match.rule->topic() == Topic::mcp))
      rules.allows.push_back(match.rule);
  }
  return rules;
}

// The request is judged as if it also went to the URL of each stream that has named its own.
void Policy::add_rules_of_streams(const Subject& subject, RuleSet::Matches& allows,
                                  BodyRules& rules) const {
  const auto is_about_mcp = [](const Rule* rule) { return rule->topic() == Topic::mcp; };
  Request request = subject.request;
  for (const Url& stream : subject.endpoint_of->streams) {
    request.url = stream;
    const Subject there(request, subject.client);
    add_rules(definition_.body_deny.find(there), rules.denies);
    add_rules(definition_.body_ask.find(there), rules.asks);
    RuleSet::Matches theirs = definition_.allow.find(there);
    if (theirs.empty()) {
      Request get{.method = "GET", .url = stream};
      theirs = definition_.allow.find(Subject(get, subject.client));
    }
    if (std::ranges::none_of(theirs, is_about_mcp, &RuleSet::Match::rule)) continue;
    // An origin's word adds limits, and lifts none.
    add_rules(theirs, rules.limits.emplace_back());
    if (allows.empty() && subject.endpoint_of->send && request.method == "POST" &&
        stream.same_origin(subject.request.url)) {
      allows = theirs;
      rules.allows = rules.limits.back();
    }
  }
}

std::optional<Refusal> Policy::judge_acts(const Subject& subject, const Standing& standing,
                                          std::span<const Act> acts) const {
  const BodyRules& rules = standing.body;
  const auto about = [&](const Act& act) {
    Subject actor = subject;
    actor.act = &act;
    return actor;
  };
  std::optional<Refusal> refusal;
  std::vector<const Act*> unallowed;
  std::vector<const Act*> open;  // to a person's answer
  std::vector<const Rule*> asks;
  for (const Act& act : acts) {
    if (rules.covering(topic_of(act)) == nullptr) continue;
    if (const Rule* rule = rules.denying(act)) {
      refusal = denied_by_rule(about(act), *rule);
      break;
    }
    const std::vector<const Rule*> asking = rules.asking(act);
    if (asking.empty() && rules.allowing(act) != nullptr) continue;
    (asking.empty() && !definition_.asks_about_rest ? unallowed : open).push_back(&act);
    std::ranges::copy_if(asking, std::back_inserter(asks),
                         [&](const Rule* rule) { return std::ranges::count(asks, rule) == 0; });
  }
  if (!refusal && !unallowed.empty()) {
    refusal = acts_not_allowed(about(*unallowed[0]), standing, {unallowed, acts}, definition_);
  } else if (!refusal && !open.empty()) {
    refusal = acts_not_allowed(about(*open[0]), standing, {open, acts, asks}, definition_);
  }
  if (refusal) refusal->is_enforced = definition_.mode == Mode::enforce;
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
    return metadata_address(subject, standing, address, definition_);
  }
  if (definition_.mode == Mode::open) return std::nullopt;
  if (is_localhost(subject.name) && !address.is_loopback()) return false_localhost(subject);

  std::optional<Refusal> refusal;
  if (const auto denials = definition_.deny.find_by_address(subject, address); !denials.empty()) {
    refusal = denied_by_rule(subject, *denials.front().rule);
  } else if (const Rule* rule = late_body_rule(definition_, subject, standing, address)) {
    refusal = unreadable_body(subject, *rule, "the rule has its address, and the URL a name");
  } else if (const auto asks =
                 not_lifted(definition_.ask.find_by_address(subject, address), standing);
             !asks.empty()) {
    refusal = asked_by_rules(subject, asks, definition_);
  } else if (address_class == AddressClass::special && !standing.allows_private &&
             !standing.allows_loopback && !is_named()) {
    refusal = private_address(subject, standing, address, definition_);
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
    const auto used = std::ranges::find(choice.uses, &secret, &SecretUse::secret);
    if (used != choice.uses.end())
      used->names_host |= match.pattern->kind == HostPattern::Kind::name;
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
  const auto add = [&](const Rule& rule) {
    if (client && !rule.is_for(*client)) return;
    for (const HostPattern& host : rule.hosts) {
      if (host.port) all.insert(*host.port);
      if (!names_loopback(host)) continue;
      has_any |= host.has_any_port;
      if (host.scheme != HostPattern::Scheme::https) loopback.insert(host.port.value_or(80));
      if (host.scheme != HostPattern::Scheme::http) loopback.insert(host.port.value_or(443));
    }
  };
  std::ranges::for_each(definition_.allow.rules(), add);
  // Only for a door, which must catch what it is to ask about.
  if (client) std::ranges::for_each(definition_.ask.rules(), add);
  return {{all.begin(), all.end()}, {loopback.begin(), loopback.end()}, has_any};
}

std::shared_ptr<const Policy> Policy::with(std::span<const Grant> grants) const {
  Definition definition = definition_;
  for (const Grant& grant : grants) {
    // From its text, so that it is exactly what the person saw.
    Rule rule = parse_block(grant.block);
    rule.label = "granted";
    rule.is_granted = true;
    rule.lifts = grant.lifts;
    definition.has_body_rules |= rule.topic().has_value();
    definition.allow.add(std::move(rule));
  }
  return std::make_shared<const Policy>(std::move(definition));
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
