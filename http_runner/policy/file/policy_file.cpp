#include "http_runner/policy/file/policy_file.h"

#include <fmt/core.h>

#include <filesystem>

#include "http_runner/policy/file/body_keys.h"
#include "http_runner/policy/file/secret_block.h"
#include "support/file.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::policy {
namespace {

constexpr std::size_t kMaxPolicyFileSize = 16 * kMiB;

TomlBlock::Keys rule_keys_and(const TomlBlock::Keys& others) {
  TomlBlock::Keys keys = {"name", "hosts", "methods", "paths", "clients"};
  keys.insert(keys.end(), others.begin(), others.end());
  return keys;
}

bool is_report(const TomlBlock& top) {
  const std::string mode = to_lower(trim(top.text("mode").value_or("enforce")));
  if (mode == "enforce" || mode == "report") return mode == "report";
  top.fail("mode", R"(`mode` must be "enforce" or "report")");
}

Mode read_mode(const std::vector<TomlBlock>& tops, const PolicyOptions& options) {
  const TomlBlock* reporter = nullptr;
  const TomlBlock* enforcer = nullptr;
  for (const TomlBlock& top : tops) {
    if (is_report(top)) {
      reporter = &top;
    } else if (top.has("mode") || top.has("deny") || top.has("ask")) {
      enforcer = &top;
    }
  }
  if (options.is_report_only) return Mode::report;
  if (reporter != nullptr && enforcer != nullptr) {
    reporter->fail(
        "mode",
        fmt::format(
            "report mode would lift what {} denies. To try all the files so, pass --report-only",
            enforcer->file()));
  }
  return reporter != nullptr ? Mode::report : Mode::enforce;
}

ProxySettings read_proxy(const TomlBlock& top) {
  const std::string text = top.word("proxy");
  if (equals_ignoring_case(text, "environment")) return ProxySettings::from_environment();
  // A misspelt "environment" would otherwise pass for a host.
  if (text.find(':') == std::string::npos) {
    top.fail("proxy", R"(`proxy` must be "environment" or a URL, such as "http://proxy:3128")");
  }
  const auto proxy = Proxy::parse(text);
  if (!proxy) top.fail("proxy", proxy.error().message);
  return {.for_http = *proxy, .for_https = *proxy};
}

Result<std::string> parse_rule_method(std::string_view text) {
  if (text == "*") return Error{"leave `methods` out to mean every method"};
  if (!is_http_token(text)) return Error{R"(not a method; write a list such as ["GET", "HEAD"])"};
  return to_upper(text);
}

Result<std::string> parse_rule_client(std::string_view text) {
  if (text.empty() || text == "*") return Error{"leave `clients` out to mean every client"};
  return std::string(text);
}

void keep_to_resource(const TomlBlock& block, Rule& rule) {
  const Url url = oauth_url(block);
  const auto host = HostPattern::parse(url.origin());
  if (!host) block.fail("oauth", host.error().message);
  const auto is_other = [&](const HostPattern& given) {
    return given.kind != host->kind || !given.shares_a_host_with(*host);
  };
  if (std::ranges::any_of(rule.hosts, is_other))
    block.fail("hosts", "a token goes only to the host that `oauth` names, so leave `hosts` out");
  rule.hosts = {*host};
  if (rule.paths.empty()) rule.paths = {Path(url.path)};
}

Rule read_rule(const TomlBlock& block, const PolicyOptions& options) {
  Rule rule{.label = block.word("name"),
            .hosts = block.list("hosts", &HostPattern::parse),
            .methods = block.list("methods", &parse_rule_method),
            .paths = block.list("paths", &Path::parse_prefix),
            .clients = block.list("clients", &parse_rule_client),
            .allows_private = block.is_on("private"),
            .allows_upgrade = block.is_on("upgrade"),
            .allows_tunnel = block.is_on("tunnel")};
  if (block.has("oauth")) keep_to_resource(block, rule);
  if (rule.hosts.empty()) block.fail("", "the block has no `hosts`");
  if (!rule.clients.empty() && !options.has_client_identities) {
    block.fail("clients",
               "`clients` needs --ws-auth signed-bearer-token, where a token's `sub` names the "
               "client, or run --label");
  }
  if (rule.label.empty()) {
    const std::filesystem::path name = std::filesystem::path(block.file()).filename();
    const auto has_name = [&](const std::filesystem::path& file) {
      return file.filename() == name;
    };
    const bool is_shared = std::ranges::count_if(options.files, has_name) > 1;
    rule.label = fmt::format("{}:{}", is_shared ? block.file() : name.string(), block.line());
  }
  return rule;
}

// Nothing can be seen in a tunnel, or added to it.
void check_tunnel(const TomlBlock& block, const Rule& rule, const Definition& definition) {
  for (const std::string_view key : {"methods", "paths"}) {
    if (!block.has(key)) continue;
    block.fail(key,
               fmt::format("`{}` cannot stand beside tunnel = true, which hides requests", key));
  }
  for (const HostPattern& host : rule.hosts) {
    if (host.scheme != HostPattern::Scheme::http) continue;
    block.fail("hosts", "a tunnel is not http://; write only the host and its port");
  }
  for (std::size_t i = 0; i < definition.secrets.size(); ++i) {
    if (!share_a_site(rule, definition.secret_scopes.rules()[i])) continue;
    block.fail("tunnel", fmt::format("tunnel = true covers a host of the secret {}, which cannot "
                                     "be added to what goes through a tunnel",
                                     definition.secrets[i].name));
  }
}

void read_secrets(const TomlBlock& top, const PolicyOptions& options, Definition& definition) {
  for (const TomlBlock& block : top.blocks("secret")) {
    block.check_keys(rule_keys_and(secret_keys()), "in [[secret]]");
    Rule scope = read_rule(block, options);
    // The handshake is a request like any other, but what follows it is not read.
    scope.allows_upgrade = !block.has("graphql");
    Secret secret = read_secret_block(block);
    if (is_absent(block)) continue;
    definition.secret_scopes.add(std::move(scope));
    definition.secrets.push_back(std::move(secret));
  }
}

void read_rules(const TomlBlock& top, const PolicyOptions& options, Definition& definition) {
  for (const TomlBlock& block : top.blocks("allow")) {
    block.check_keys(rule_keys_and({"mcp_tools", "mcp_methods", "mcp_arguments", "git_refs",
                                    "git_delete", "graphql", "private", "upgrade", "tunnel"}),
                     "in [[allow]]");
    Rule rule = read_rule(block, options);
    read_body_keys(block, Effect::grant, rule);
    if (rule.allows_tunnel) check_tunnel(block, rule, definition);
    definition.has_body_rules |= rule.topic().has_value();
    definition.allow.add(std::move(rule));
  }
  for (const bool is_ask : {false, true}) {
    TomlBlock::Keys keys = rule_keys_and({"mcp_tools", "mcp_methods", "mcp_arguments", "git_refs"});
    if (is_ask) keys.emplace_back("private");
    for (const TomlBlock& block : top.blocks(is_ask ? "ask" : "deny")) {
      block.check_keys(keys, is_ask ? "in [[ask]]" : "in [[deny]]");
      Rule rule = read_rule(block, options);
      read_body_keys(block, Effect::deny, rule);
      if (is_ask) rule.text = block.to_text();
      definition.has_body_rules |= rule.topic().has_value();
      RuleSet& whole = is_ask ? definition.ask : definition.deny;
      RuleSet& of_body = is_ask ? definition.body_ask : definition.body_deny;
      RuleSet& rules = rule.topic() ? of_body : whole;
      rules.add(std::move(rule));
    }
  }
}

Definition read_blocks(const std::vector<TomlBlock>& tops, const PolicyOptions& options) {
  Definition definition;
  const TomlBlock* with_proxy = nullptr;
  for (const TomlBlock& top : tops) {
    top.check_keys({"mode", "proxy", "allow", "deny", "ask", "secret", "sandbox"},
                   "at the top of the file");
    if (top.has("proxy")) {
      if (with_proxy != nullptr && with_proxy->word("proxy") != top.word("proxy")) {
        top.fail("proxy", fmt::format("{} names another `proxy`", with_proxy->file()));
      }
      with_proxy = &top;
      definition.proxies = read_proxy(top);
    }
    read_secrets(top, options, definition);
    for (const TomlBlock& table : top.blocks("sandbox")) {
      definition.sandbox.add(table);
    }
  }
  definition.mode = read_mode(tops, options);
  // Only now, because a tunnel is checked against the secrets of every file.
  for (const TomlBlock& top : tops) {
    read_rules(top, options, definition);
  }
  return definition;
}

Rule rule_from_flag(std::string_view list, const PolicyOptions& options) {
  Rule rule{.label = std::string(kFlagRuleLabel), .allows_upgrade = options.allows_upgrade};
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
  return rule;
}

}  // namespace

std::string read_policy_text(const std::string& file) {
  auto text = read_file(file, kMaxPolicyFileSize);
  if (!text) throw ConfigError(text.error().message);
  return std::move(*text);
}

Definition parse_policies(std::vector<PolicyText> texts, const PolicyOptions& options) {
  if (texts.empty() && !options.has_rules() && !options.is_report_only) {
    return {.mode = Mode::open,
            .proxies = ProxySettings::from_environment(),
            .allows_any_tunnel = options.allows_any_tunnel,
            .only_client = options.only_client};
  }
  texts.insert(texts.end(), options.presets.begin(), options.presets.end());
  std::vector<TomlBlock> tops;
  tops.reserve(texts.size());
  for (const auto& [file, text] : texts) {
    tops.push_back(TomlBlock::parse(text, file));
  }
  Definition definition = read_blocks(tops, options);
  definition.flag_allows_upgrade = options.allows_upgrade;
  definition.asks_about_rest = options.asks_about_rest;
  definition.only_client = options.only_client;
  for (const std::string& list : options.allowed_hosts) {
    definition.allow.add(rule_from_flag(list, options));
  }
  return definition;
}

}  // namespace exec_server::policy
