#include "http_runner/policy/file/policy_file.h"

#include <fmt/core.h>

#include <filesystem>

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

Mode read_mode(const TomlBlock& top) {
  const std::string mode = to_lower(trim(top.text("mode").value_or("enforce")));
  if (mode == "enforce") return Mode::enforce;
  if (mode == "report") return Mode::report;
  top.fail("mode", R"(`mode` must be "enforce" or "report")");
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

Result<std::string> parse_mcp_name(std::string_view text) {
  // A deny rule would silently miss its tool.
  if (const auto clean = token_in(text, "the name"); !clean) return clean.error();
  if (text.find(',') != std::string_view::npos) {
    return Error{R"(write each name as an item of its own: ["a", "b"])"};
  }
  if (text.find_first_of("?[{|^$") != std::string_view::npos || text.find(".*") == 0) {
    return Error{"the only wildcard is *, which stands for any text"};
  }
  return std::string(text);
}

Rule read_rule(const TomlBlock& block, const PolicyOptions& options) {
  Rule rule{.label = block.word("name"),
            .hosts = block.list("hosts", &HostPattern::parse),
            .methods = block.list("methods", &parse_rule_method),
            .paths = block.list("paths", &Path::parse_prefix),
            .clients = block.list("clients", &parse_rule_client),
            .mcp_tools = block.list("mcp_tools", &parse_mcp_name),
            .mcp_methods = block.list("mcp_methods", &parse_mcp_name),
            .allows_private = block.is_on("private"),
            .allows_upgrade = block.is_on("upgrade"),
            .allows_tunnel = block.is_on("tunnel")};
  if (rule.hosts.empty()) block.fail("", "the block has no `hosts`");
  if (!rule.clients.empty() && !options.has_client_identities) {
    block.fail(
        "clients",
        "`clients` needs --ws-auth signed-bearer-token, where a token's `sub` names the client");
  }
  if (rule.label.empty()) {
    rule.label =
        fmt::format("{}:{}", std::filesystem::path(options.file).filename().string(), block.line());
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

Definition read_blocks(const TomlBlock& top, const PolicyOptions& options) {
  top.check_keys({"mode", "proxy", "allow", "deny", "secret"}, "at the top of the file");
  Definition definition{.mode = read_mode(top)};
  if (top.has("proxy")) definition.proxies = read_proxy(top);
  for (const TomlBlock& block : top.blocks("secret")) {
    block.check_keys(rule_keys_and(secret_keys()), "in [[secret]]");
    Rule scope = read_rule(block, options);
    scope.allows_upgrade = true;  // the handshake is a request like any other
    definition.secret_scopes.add(std::move(scope));
    definition.secrets.push_back(read_secret_block(block));
  }
  for (const TomlBlock& block : top.blocks("allow")) {
    block.check_keys(rule_keys_and({"mcp_tools", "mcp_methods", "private", "upgrade", "tunnel"}),
                     "in [[allow]]");
    Rule rule = read_rule(block, options);
    if (rule.allows_tunnel) check_tunnel(block, rule, definition);
    definition.has_mcp_rules |= rule.is_about_mcp();
    definition.allow.add(std::move(rule));
  }
  for (const TomlBlock& block : top.blocks("deny")) {
    block.check_keys(rule_keys_and({"mcp_tools", "mcp_methods"}), "in [[deny]]");
    Rule rule = read_rule(block, options);
    definition.has_mcp_rules |= rule.is_about_mcp();
    RuleSet& rules = rule.is_about_mcp() ? definition.mcp_deny : definition.deny;
    rules.add(std::move(rule));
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

std::string read_policy_text(const PolicyOptions& options) {
  if (options.file.empty()) return "";
  auto text = read_file(options.file, kMaxPolicyFileSize);
  if (!text) throw ConfigError(text.error().message);
  return std::move(*text);
}

Definition parse_policy_file(std::string_view text, const PolicyOptions& options) {
  if (options.file.empty() && options.allowed_hosts.empty() && !options.is_report_only) {
    return {.mode = Mode::open, .proxies = ProxySettings::from_environment()};
  }
  Definition definition = read_blocks(TomlBlock::parse(text, options.file), options);
  if (options.is_report_only) definition.mode = Mode::report;
  definition.flag_allows_upgrade = options.allows_upgrade;
  for (const std::string& list : options.allowed_hosts) {
    definition.allow.add(rule_from_flag(list, options));
  }
  return definition;
}

}  // namespace exec_server::policy
