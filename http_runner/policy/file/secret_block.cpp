#include "http_runner/policy/file/secret_block.h"

#include <fmt/core.h>

#include "http_runner/policy/file/body_keys.h"
#include "protocol/headers.h"
#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::policy {
namespace {

using SourceKind = SecretSource::Kind;

constexpr Duration kDefaultFileRefresh = std::chrono::seconds(1);
constexpr Duration kDefaultCommandRefresh = std::chrono::minutes(5);
constexpr Duration kDefaultCommandTimeout = std::chrono::seconds(30);

// They frame or route the request, or decide whether its response can be scrubbed.
bool is_reserved_header(std::string_view name) {
  const TomlBlock::Keys reserved = {"host",   "content-length", "transfer-encoding",
                                    "te",     "upgrade",        "connection",
                                    "expect", "range",          "accept-encoding"};
  return std::find(reserved.begin(), reserved.end(), name) != reserved.end();
}

bool is_variable_name(std::string_view text) {
  return !is_digit(text.front()) && std::all_of(text.begin(), text.end(), [](char c) {
    return is_letter(c) || is_digit(c) || c == '_';
  });
}

void refuse_together(const TomlBlock& block, std::string_view key, const TomlBlock::Keys& others) {
  for (const std::string_view other : others) {
    if (!block.has(key) || !block.has(other)) continue;
    block.fail(key, fmt::format("give either `{}` or `{}`", other, key));
  }
}

Duration read_span(const TomlBlock& block, std::string_view key, Duration usual) {
  if (!block.has(key)) return usual;
  const auto span = parse_duration(block.word(key));
  if (!span) block.fail(key, span.error().message);
  if (*span == Duration()) block.fail(key, fmt::format("`{}` must be more than 0", key));
  return std::min<Duration>(*span, std::chrono::years(10));
}

SecretSource read_source(const TomlBlock& block) {
  const TomlBlock::Keys keys = {"env", "file", "command"};
  const auto is_given = [&](std::string_view key) { return block.has(key); };
  const auto count = std::count_if(keys.begin(), keys.end(), is_given);
  const bool is_special = block.has("oauth") || block.is_on("aws");
  if (count == 0 && is_special && !block.has("client_id")) {
    for (const char* key : {"refresh", "timeout"}) {
      if (block.has(key)) block.fail(key, fmt::format("`{}` needs `command`", key));
    }
    return {.kind = block.has("oauth") ? SourceKind::none : SourceKind::variable,
            .name = block.has("oauth") ? "" : aws::kSecretVariable,
            .written_at = fmt::format("{}:{}", block.file(), block.line())};
  }
  if (count != 1) {
    block.fail("",
               block.has("client_id")
                   ? "`client_id` needs its client secret, from either `env`, `file` or `command`"
                   : "a secret needs either `env`, `file` or `command`, or else `oauth` or `aws`");
  }
  const std::string_view key = *std::find_if(keys.begin(), keys.end(), is_given);
  if (key == "env" && block.has("refresh")) {
    block.fail("refresh", "`refresh` needs `file` or `command`, since a variable never changes");
  }
  if (key != "env" && block.has("optional")) block.fail("optional", "`optional` needs `env`");
  if (key != "command" && block.has("timeout")) block.fail("timeout", "`timeout` needs `command`");
  if (key != "env" && !block.has("name") && !is_special) {
    block.fail("", fmt::format("a secret from a `{}` needs a `name`", key));
  }

  SecretSource source{.folder = block.folder(),
                      .written_at = fmt::format("{}:{}", block.file(), block.line(key))};
  if (key == "command") {
    source.kind = SourceKind::command;
    source.command = block.arguments(key);
    source.refresh = read_span(block, "refresh", kDefaultCommandRefresh);
    source.timeout = read_span(block, "timeout", kDefaultCommandTimeout);
  } else {
    source.kind = key == "env" ? SourceKind::variable : SourceKind::file;
    source.name = block.word(key);
    source.refresh = read_span(block, "refresh", kDefaultFileRefresh);
  }
  return source;
}

void read_header_form(const TomlBlock& block, Secret& secret) {
  secret.header = block.has("header") ? to_lower(block.word("header")) : "authorization";
  if (!is_http_token(secret.header)) block.fail("header", "`header` is not a header name");
  if (is_reserved_header(secret.header)) {
    block.fail("header", fmt::format("a secret cannot travel in `{}`", secret.header));
  }
  refuse_together(block, "basic_user", {"prefix"});
  refuse_together(block, "basic_password", {"prefix", "basic_user"});
  secret.basic_user = block.text("basic_user");
  secret.basic_password = block.text("basic_password");
  if (secret.basic_user && secret.basic_user->find(':') != std::string::npos) {
    block.fail("basic_user", "`basic_user` must not hold a colon");
  }
  const char* usual = secret.header == "authorization" ? "Bearer " : "";
  secret.prefix = block.text("prefix").value_or(secret.is_basic() ? "Basic " : usual);
}

// Each of these two has one way to travel.
void refuse_other_forms(const TomlBlock& block, std::string_view key) {
  refuse_together(
      block, key,
      {"header", "prefix", "basic_user", "basic_password", "query", "on_request", "graphql"});
}

std::shared_ptr<oauth::TokenSource> read_oauth(const TomlBlock& block) {
  for (const char* key : {"client_id", "scope", "issuer"}) {
    if (block.has(key) && !block.has("oauth"))
      block.fail(key, fmt::format("`{}` needs `oauth`", key));
  }
  if (!block.has("oauth")) return nullptr;
  refuse_other_forms(block, "oauth");
  refuse_together(block, "oauth", {"aws", "refresh"});
  for (const char* key : {"env", "file", "command", "scope", "issuer"}) {
    if (block.has(key) && !block.has("client_id"))
      block.fail(
          key,
          fmt::format(
              "beside `oauth`, `{}` is for the client credentials grant, which needs `client_id`",
              key));
  }
  auto source = std::make_shared<oauth::TokenSource>();
  source->url = oauth_url(block);
  source->client_id = block.word("client_id");
  source->scope = block.word("scope");
  source->issuer = block.word("issuer");
  return source;
}

}  // namespace

Url oauth_url(const TomlBlock& block) {
  auto url = parse_url(block.word("oauth"));
  if (!url || !(url->is_https || url->is_loopback()) || !url->username.empty() ||
      url->host.find('*') != std::string::npos)
    block.fail("oauth", R"(`oauth` takes the MCP server's URL, such as "https://mcp.example/mcp")");
  return std::move(*url);
}

TomlBlock::Keys secret_keys() {
  return {"env",      "file",       "command",        "refresh",   "timeout",    "header",
          "prefix",   "basic_user", "basic_password", "query",     "on_request", "placeholder",
          "optional", "graphql",    "oauth",          "client_id", "scope",      "issuer",
          "aws"};
}

Secret read_secret_block(const TomlBlock& block) {
  Secret secret{.oauth = read_oauth(block), .is_aws = block.is_on("aws")};
  if (secret.is_aws) {
    refuse_other_forms(block, "aws");
    refuse_together(block, "aws", {"env", "file", "placeholder"});
  } else if (block.word("env") == aws::kSecretVariable) {
    block.fail("env",
               "this would send AWS's secret key itself, which AWS never takes. Write aws = true "
               "in place of `env`, and requests are signed with it");
  }
  secret.source = read_source(block);
  secret.name = block.word("name");
  if (secret.name.empty())
    secret.name = secret.is_aws  ? "aws"
                  : secret.oauth ? secret.oauth->url.without_query()
                                 : block.word("env");
  secret.is_on_request = block.is_on("on_request");
  secret.is_only_for_queries = is_only_for_queries(block);
  secret.query = block.word("query");
  if (secret.query.empty()) {
    read_header_form(block, secret);
  } else {
    refuse_together(block, "query", {"header", "basic_user", "basic_password", "on_request"});
    if (secret.query.find_first_of("?&=") != std::string::npos) {
      block.fail("query", R"(`query` takes only the parameter's name, such as "api_key")");
    }
    secret.prefix = block.text("prefix").value_or("");
  }
  secret.placeholder = block.word("placeholder");
  if (!secret.placeholder.empty() && variable_for(secret).empty()) {
    block.fail("placeholder",
               "`placeholder` needs a `name` that is a variable's, such as GH_TOKEN");
  }
  return secret;
}

bool is_absent(const TomlBlock& block) {
  return block.is_on("optional") &&
         trim(environment_variable(block.is_on("aws") ? aws::kSecretVariable : block.word("env")))
             .empty();
}

std::string variable_for(const Secret& secret) {
  if (secret.source.kind == SourceKind::variable) return secret.source.name;
  const bool is_meant = !secret.placeholder.empty() || to_upper(secret.name) == secret.name;
  return is_meant && is_variable_name(secret.name) ? secret.name : "";
}

}  // namespace exec_server::policy
