#include "http_runner/policy/policy.h"

#include <fmt/format.h>

#include "http_runner/policy/address_class.h"
#include "http_runner/policy/refusals.h"
#include "protocol/url_host.h"
#include "support/file.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::policy {
namespace {

constexpr std::size_t kMaxPolicyFileSize = 16 * kMiB;

// A range so wide that it means "anywhere" was not written with such an address in mind.
bool names_address(const RuleSet::Matches& matches, AddressClass address_class) {
  return std::any_of(matches.begin(), matches.end(), [&](const RuleSet::Match& match) {
    const IpRange& range = match.pattern->range;
    return address_class == AddressClass::metadata ? is_metadata_range(range)
                                                   : range.prefix_length > 0;
  });
}

}  // namespace

Policy::Policy(Definition definition) : definition_(std::move(definition)) {
  for (const Secret& secret : definition_.secrets) {
    secret_texts_.insert(secret_texts_.end(), secret.texts.begin(), secret.texts.end());
  }
}

Verdict Policy::judge(const Subject& subject) const {
  Verdict verdict = definition_.mode == Mode::open ? Verdict() : judge_by_rules(subject);
  if (verdict.refusal) verdict.refusal->is_enforced = definition_.mode == Mode::enforce;

  std::optional<IpAddress> address = subject.address;
  if (!address && is_proxied(subject.request.url)) address = well_known_address(subject.name);
  if (!address) return verdict;
  auto refusal = judge_address(subject, verdict, *address);
  if (refusal && (!verdict.refusal || (refusal->is_enforced && !verdict.refusal->is_enforced))) {
    verdict.refusal = std::move(refusal);
  }
  return verdict;
}

Verdict Policy::judge_by_rules(const Subject& subject) const {
  if (auto refusal = refuse_evasion(subject.request)) return {.refusal = std::move(refusal)};
  if (const auto denials = definition_.deny.find(subject); !denials.empty()) {
    return {.refusal = denied_by_rule(subject, *denials.front().rule)};
  }
  const RuleSet::Matches matches = definition_.allow.find(subject);
  if (matches.empty()) return {.refusal = not_allowed(subject, definition_.allow)};
  Verdict verdict{.allowed_by = matches.front().rule};
  for (const RuleSet::Match& match : matches) {
    verdict.allows_private |= match.rule->allows_private;
    verdict.allows_loopback |= is_localhost(match.pattern->name);
  }
  return verdict;
}

std::optional<Refusal> Policy::judge_address(const Subject& subject, const Verdict& verdict,
                                             const IpAddress& address) const {
  const AddressClass address_class = classify(address);
  const auto is_named = [&] {
    return names_address(definition_.allow.find_by_address(subject, address), address_class);
  };
  // Report mode lifts neither of these two: it is never looser than having no policy, and secrets
  // go to localhost in the clear.
  if (address_class == AddressClass::metadata && !is_named()) {
    return metadata_address(subject, verdict, address);
  }
  if (definition_.mode == Mode::open) return std::nullopt;
  if (is_localhost(subject.name) && !address.is_loopback()) return false_localhost(subject);

  std::optional<Refusal> refusal;
  if (const auto denials = definition_.deny.find_by_address(subject, address); !denials.empty()) {
    refusal = denied_by_rule(subject, *denials.front().rule);
  } else if (address_class == AddressClass::special && !verdict.allows_private &&
             !verdict.allows_loopback && !is_named()) {
    refusal = private_address(subject, verdict);
  }
  if (refusal) refusal->is_enforced = definition_.mode == Mode::enforce;
  return refusal;
}

SecretChoice Policy::choose_secrets(const Subject& subject) const {
  const Request& request = subject.request;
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

  // A header carries one secret: the one that the client names, or else the first in the file.
  const auto use = [&](const Secret& secret, std::string_view prefix) {
    const auto shares_header = [&](const SecretUse& other) {
      return other.secret->header == secret.header;
    };
    if (std::any_of(choice.uses.begin(), choice.uses.end(), shares_header)) return false;
    choice.uses.push_back({&secret, secret.basic_user ? std::string_view(secret.prefix) : prefix});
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

const Proxy* Policy::proxy_for(const Url& url) const {
  return definition_.proxies ? definition_.proxies->choose(url) : nullptr;
}

bool Policy::has_secret_on_request() const {
  return std::any_of(definition_.secrets.begin(), definition_.secrets.end(),
                     [](const Secret& secret) { return secret.is_on_request; });
}

std::shared_ptr<const Policy> load(const PolicyOptions& options) {
  Definition definition;
  if (!options.file.empty()) {
    const auto text = read_file(options.file, kMaxPolicyFileSize);
    if (!text) throw ConfigError(text.error().message);
    definition = parse_policy_file(*text, options);
  } else if (options.allowed_hosts.empty()) {
    definition.mode = Mode::open;
    definition.proxies = ProxySettings::from_environment();
  }
  for (const std::string& list : options.allowed_hosts) {
    Rule rule{.label = std::string(kFlagRuleLabel)};
    for (const std::string_view text : split_list(list)) {
      if (text.find(' ') != std::string_view::npos) {
        throw ConfigError("--allow: put commas between hosts, as in a.example,b.example");
      }
      auto pattern = HostPattern::parse(text);
      if (!pattern) {
        throw ConfigError(fmt::format("--allow {}: {}", printable(text.substr(text.rfind('@') + 1)),
                                      pattern.error().message));
      }
      rule.hosts.push_back(std::move(*pattern));
    }
    if (rule.hosts.empty()) throw ConfigError("--allow needs a host");
    definition.allow.add(std::move(rule));
  }
  return std::make_shared<const Policy>(std::move(definition));
}

}  // namespace exec_server::policy
