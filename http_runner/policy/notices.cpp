#include <fmt/ranges.h>

#include "http_runner/policy/policy.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

constexpr std::size_t kShortSecretSize = 8;

void add_secret_notices(const Secret& secret, const Rule& scope, std::vector<std::string>& lines) {
  const auto is_short = [](const std::string& text) { return text.size() < kShortSecretSize; };
  const auto value = secret.state->value();
  if (value && std::any_of(value->echoes[0].begin(), value->echoes[0].end(), is_short)) {
    lines.push_back(
        fmt::format("secret {} is so short that scrubbing it may mask ordinary text in responses",
                    secret.name));
  }
  const auto is_any = [](const HostPattern& host) { return host.kind == HostPattern::Kind::any; };
  if (std::any_of(scope.hosts.begin(), scope.hosts.end(), is_any)) {
    lines.push_back(fmt::format(
        "secret {} goes to any host, so a client can send it to a host of its own", secret.name));
  }
  const char last = secret.prefix.empty() ? ' ' : secret.prefix.back();
  if (secret.header.ends_with("authorization") && is_letter(last)) {
    lines.push_back(fmt::format(
        "secret {} is joined to its `prefix` with no space; a scheme needs one, as in \"Bearer \"",
        secret.name));
  }
}

void add_path_notices(const RuleSet& rules, std::vector<std::string>& lines) {
  const auto has_brace = [](const Path& path) { return path.holds('{'); };
  for (const Rule& rule : rules.rules()) {
    if (std::none_of(rule.paths.begin(), rule.paths.end(), has_brace)) continue;
    lines.push_back(fmt::format(
        "a path of rule `{}` holds `{{`, which matches only itself: write * for any one segment",
        rule.label));
  }
}

void add_body_notices(const Rule& rule, const RuleSet& allow, std::vector<std::string>& lines) {
  constexpr std::array kActs = {"MCP call", "push", "mutation"};
  if (rule.allows_upgrade || rule.allows_tunnel) {
    lines.push_back(
        fmt::format("rule `{}` is about MCP calls, so upgrades and tunnels to its hosts are denied",
                    rule.label));
  }
  const auto wider =
      std::find_if(allow.rules().begin(), allow.rules().end(), [&](const Rule& other) {
        return !other.topic() && other.methods.empty() && other.paths.empty() &&
               other.clients.empty() && share_a_site(rule, other);
      });
  if (wider == allow.rules().end()) return;
  lines.push_back(fmt::format(
      "rule `{}` allows every {} to a host of rule `{}`; to hold "
      "those back there, narrow it{}",
      wider->label, kActs.at(static_cast<std::size_t>(rule.topic().value_or(Topic::mcp))),
      rule.label, rule.allows_only_queries ? "" : " or write a [[deny]]"));
}

}  // namespace

std::vector<std::string> Policy::notices() const {
  const Definition& definition = definition_;
  if (definition.mode == Mode::open) {
    return {
        "no policy: clients may fetch anything but link-local and cloud metadata addresses; "
        "restrict them with --allow HOST or --policy FILE"};
  }
  std::vector<std::string> lines;
  if (definition.mode == Mode::report) {
    lines.emplace_back(
        "the policy is in report mode: what it would deny is logged and let through");
  } else if (definition.allow.rules().empty() && definition.ask.rules().empty() &&
             !definition.asks_about_rest) {
    lines.emplace_back("the policy has no [[allow]] block, so every request is denied");
  }
  if (definition.proxies) {
    lines.emplace_back("the policy has `proxy`: the addresses that a proxy dials cannot be judged");
  } else if (const auto variables = ProxySettings::variables_in_use(); !variables.empty()) {
    lines.push_back(fmt::format(
        "{} ignored under a policy, because a proxy hides the address dialled; to use it, put "
        "proxy = \"environment\" in the policy file",
        fmt::join(variables, ", ")));
  }
  for (const RuleSet* rules :
       {&definition.allow, &definition.deny, &definition.ask, &definition.body_deny,
        &definition.body_ask, &definition.secret_scopes}) {
    add_path_notices(*rules, lines);
  }
  for (const Rule& rule : definition.allow.rules()) {
    if (rule.topic()) add_body_notices(rule, definition.allow, lines);
  }
  for (std::size_t i = 0; i < definition.secrets.size(); ++i) {
    add_secret_notices(definition.secrets[i], definition.secret_scopes.rules()[i], lines);
  }
  return lines;
}

}  // namespace exec_server::policy
