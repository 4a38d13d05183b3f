#include "http_runner/policy/policy_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <filesystem>

#include "http_runner/policy/toml_guard.h"
#include "support/file.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

using Keys = std::vector<std::string_view>;

Keys rule_keys_and(std::initializer_list<std::string_view> others) {
  Keys keys = {"name", "hosts", "methods", "paths", "clients"};
  keys.insert(keys.end(), others);
  return keys;
}

// They frame or route the request, or decide whether its response can be scrubbed.
bool is_reserved_header(std::string_view name) {
  const Keys reserved = {"host",       "content-length", "transfer-encoding", "te",   "upgrade",
                         "connection", "expect",         "accept-encoding",   "range"};
  return std::find(reserved.begin(), reserved.end(), name) != reserved.end();
}

// Such as GITHUB_TOKEN. Anything else may be the token itself, pasted in the wrong place.
bool is_surely_a_variable_name(std::string_view text) {
  constexpr std::size_t kLongestWord = 15;
  const Keys words = split_list(text, '_');
  return text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") ==
             std::string_view::npos &&
         !is_digit(text.front()) &&
         std::all_of(words.begin(), words.end(),
                     [](std::string_view word) { return word.size() <= kLongestWord; });
}

class FileReader {
 public:
  explicit FileReader(const PolicyOptions& options) : options_(options) {}

  Definition read(std::string_view text) const {
    const toml::table root = parse_toml(text);
    check_keys(root, {"mode", "proxy", "allow", "deny", "secret"}, "at the top of the file");
    Definition definition;
    if (const toml::node* mode = root.get("mode")) definition.mode = read_mode(*mode);
    if (const toml::node* proxy = root.get("proxy")) definition.proxies = read_proxy(*proxy);
    for (const toml::table* block : blocks(root, "allow")) {
      check_keys(*block, rule_keys_and({"private"}), "in [[allow]]");
      definition.allow.add(read_rule(*block));
    }
    for (const toml::table* block : blocks(root, "deny")) {
      check_keys(*block, rule_keys_and({}), "in [[deny]]");
      definition.deny.add(read_rule(*block));
    }
    for (const toml::table* block : blocks(root, "secret")) {
      check_keys(*block,
                 rule_keys_and({"env", "file", "header", "prefix", "basic_user", "on_request"}),
                 "in [[secret]]");
      definition.secret_scopes.add(read_rule(*block));
      definition.secrets.push_back(read_secret(*block));
    }
    return definition;
  }

 private:
  [[noreturn]] void fail(const toml::source_region& where, std::string_view cause) const {
    throw ConfigError(fmt::format("{}:{}: {}", options_.file, where.begin.line, cause));
  }

  toml::table parse_toml(std::string_view text) const {
    if (text.find('\0') != std::string_view::npos) {
      throw ConfigError(options_.file + ":1: the file holds NUL bytes; save it as UTF-8 text");
    }
    if (const auto line = find_deep_key(text)) {
      throw ConfigError(fmt::format("{}:{}: a dotted key has more than the limit of {} parts",
                                    options_.file, *line, kMaxKeyParts));
    }
    try {
      return toml::parse(without_byte_order_mark(text));
    } catch (const toml::parse_error& error) {
      const bool lacks_quotes = error.description().ends_with("could not determine value type");
      fail(error.source(), printable(error.description()) +
                               (lacks_quotes ? "; text needs \"straight quotes\"" : ""));
    }
  }

  void check_keys(const toml::table& table, const Keys& known, std::string_view place) const {
    for (const auto& entry : table) {
      const std::string_view key = entry.first.str();
      if (std::find(known.begin(), known.end(), key) != known.end()) continue;
      if (key == "mode" || key == "proxy") {
        fail(entry.first.source(), fmt::format("`{}` must stand above the first block", key));
      }
      fail(entry.first.source(), fmt::format("unknown key `{}` {}; the keys are {}", printable(key),
                                             place, fmt::join(known, ", ")));
    }
  }

  std::vector<const toml::table*> blocks(const toml::table& root, std::string_view key) const {
    const toml::node* node = root.get(key);
    if (node == nullptr) return {};
    std::vector<const toml::table*> tables;
    for (const toml::node* item : items(*node)) {
      if (!item->is_table()) {
        fail(item->source(),
             fmt::format("`{0}` is a block: write [[{0}]], and hosts = [...] below it", key));
      }
      tables.push_back(item->as_table());
    }
    return tables;
  }

  // A lone value stands for a list of one.
  static std::vector<const toml::node*> items(const toml::node& node) {
    if (!node.is_array()) return {&node};
    std::vector<const toml::node*> all;
    for (const toml::node& item : *node.as_array()) {
      all.push_back(&item);
    }
    return all;
  }

  const std::string& text_of(const toml::node& node, std::string_view key) const {
    if (!node.is_string()) fail(node.source(), fmt::format("`{}` takes text in quotes", key));
    const std::string& text = node.as_string()->get();
    if (!is_header_value(text)) {
      fail(node.source(), fmt::format("`{}` holds a control character", key));
    }
    return text;
  }

  // Empty if the key is absent.
  std::string read_word(const toml::table& block, std::string_view key) const {
    const toml::node* node = block.get(key);
    if (node == nullptr) return "";
    const std::string_view word = trim(text_of(*node, key));
    if (word.empty()) fail(node->source(), fmt::format("`{}` must not be empty", key));
    return std::string(word);
  }

  bool read_switch(const toml::table& block, std::string_view key) const {
    const toml::node* node = block.get(key);
    if (node == nullptr) return false;
    if (!node->is_boolean()) {
      fail(node->source(), fmt::format("`{}` takes true or false, without quotes", key));
    }
    return node->as_boolean()->get();
  }

  template <typename T>
  std::vector<T> read_list(const toml::table& block, std::string_view key,
                           Result<T> (*parse)(std::string_view)) const {
    const toml::node* node = block.get(key);
    if (node == nullptr) return {};
    std::vector<T> list;
    for (const toml::node* item : items(*node)) {
      const std::string_view text = trim(text_of(*item, key));
      auto parsed = parse(text);
      if (!parsed) {
        // What stands before an @ may be a password.
        fail(item->source(),
             fmt::format("`{}` in `{}`: {}", printable(text.substr(text.rfind('@') + 1)), key,
                         parsed.error().message));
      }
      list.push_back(std::move(*parsed));
    }
    if (list.empty()) {
      fail(node->source(), fmt::format("`{}` is empty, so the block would match nothing", key));
    }
    return list;
  }

  Mode read_mode(const toml::node& node) const {
    const std::string mode = to_lower(trim(text_of(node, "mode")));
    if (mode == "enforce") return Mode::enforce;
    if (mode == "report") return Mode::report;
    fail(node.source(), R"(`mode` must be "enforce" or "report")");
  }

  ProxySettings read_proxy(const toml::node& node) const {
    const std::string_view text = trim(text_of(node, "proxy"));
    if (equals_ignoring_case(text, "environment")) return ProxySettings::from_environment();
    // A misspelt "environment" would otherwise pass for a host.
    if (text.find(':') == std::string_view::npos) {
      fail(node.source(), R"(`proxy` must be "environment" or a URL, such as "http://proxy:3128")");
    }
    const auto proxy = Proxy::parse(text);
    if (!proxy) fail(node.source(), proxy.error().message);
    return {.for_http = *proxy, .for_https = *proxy};
  }

  static Result<std::string> parse_method(std::string_view text) {
    if (text == "*") return Error{"leave `methods` out to mean every method"};
    if (!is_http_token(text)) return Error{R"(not a method; write a list such as ["GET", "HEAD"])"};
    return to_upper(text);
  }

  static Result<std::string> parse_client(std::string_view text) {
    if (text.empty() || text == "*") return Error{"leave `clients` out to mean every client"};
    return std::string(text);
  }

  Rule read_rule(const toml::table& block) const {
    Rule rule{.label = read_word(block, "name"),
              .hosts = read_list(block, "hosts", &HostPattern::parse),
              .methods = read_list(block, "methods", &parse_method),
              .paths = read_list(block, "paths", &Path::parse_prefix),
              .clients = read_list(block, "clients", &parse_client),
              .allows_private = read_switch(block, "private")};
    if (rule.hosts.empty()) fail(block.source(), "the block has no `hosts`");
    if (!rule.clients.empty() && !options_.has_client_identities) {
      fail(block.get("clients")->source(),
           "`clients` needs --ws-auth signed-bearer-token, where a token's `sub` names the client");
    }
    if (rule.label.empty()) {
      rule.label = fmt::format("{}:{}", std::filesystem::path(options_.file).filename().string(),
                               block.source().begin.line);
    }
    return rule;
  }

  Secret read_secret(const toml::table& block) const {
    if (block.contains("env") == block.contains("file")) {
      fail(block.source(), "a secret needs either `env` or `file`");
    }
    Secret secret;
    secret.name = read_word(block, block.contains("name") ? "name" : "env");
    if (secret.name.empty()) fail(block.source(), "a secret from a `file` needs a `name`");
    secret.is_on_request = read_switch(block, "on_request");
    read_header_form(block, secret);
    if (options_.needs_secret_values) secret.set_value(fetch_value(block));
    return secret;
  }

  void read_header_form(const toml::table& block, Secret& secret) const {
    secret.header = "authorization";
    if (const toml::node* header = block.get("header")) {
      secret.header = to_lower(read_word(block, "header"));
      if (!is_http_token(secret.header)) fail(header->source(), "`header` is not a header name");
      if (is_reserved_header(secret.header)) {
        fail(header->source(), fmt::format("a secret cannot travel in `{}`", secret.header));
      }
    }
    const toml::node* prefix = block.get("prefix");
    if (const toml::node* user = block.get("basic_user")) {
      if (prefix != nullptr) fail(user->source(), "give either `prefix` or `basic_user`");
      secret.basic_user = text_of(*user, "basic_user");
      if (secret.basic_user->find(':') != std::string::npos) {
        fail(user->source(), "`basic_user` must not hold a colon");
      }
      secret.prefix = "Basic ";
    } else if (prefix != nullptr) {
      secret.prefix = text_of(*prefix, "prefix");
    } else if (secret.header == "authorization") {
      secret.prefix = "Bearer ";
    }
  }

  std::string fetch_value(const toml::table& block) const {
    const std::string_view key = block.contains("env") ? "env" : "file";
    const std::string source = read_word(block, key);
    const toml::source_region& where = block.get(key)->source();
    std::string value;
    if (key == "env") {
      value = trim(environment_variable(source));
      if (value.empty() && !is_surely_a_variable_name(source)) {
        fail(where,
             "the environment variable that `env` names is not set, or is empty; `env` takes a "
             "variable's name, not its value");
      }
      if (value.empty()) {
        fail(where, fmt::format("the environment variable {} is not set, or is empty", source));
      }
    } else {
      auto token = read_token_file(std::filesystem::path(options_.file).parent_path() / source);
      if (!token) fail(where, token.error().message);
      value = std::move(*token);
    }
    if (!is_header_value(value)) {
      fail(where, fmt::format("{} holds a line break or another control character", source));
    }
    return value;
  }

  const PolicyOptions& options_;
};

}  // namespace

Definition parse_policy_file(std::string_view text, const PolicyOptions& options) {
  return FileReader(options).read(text);
}

}  // namespace exec_server::policy
