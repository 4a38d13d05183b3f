#include <fmt/ranges.h>

#include <csignal>

#include "cli/client/target_flags.h"
#include "cli/login/callback.h"
#include "cli/server/commands.h"
#include "cli/server/server_flags.h"
#include "http_runner/secrets/oauth/login_store.h"
#include "http_runner/secrets/oauth/token_endpoint.h"
#include "protocol/allow_block.h"
#include "protocol/base64.h"
#include "protocol/digest.h"
#include "support/random.h"

namespace exec_server {
namespace {

using oauth::Login;

struct LoginOptions {
  void add_network_flags(Flags& flags) {
    flags.list("--policy", "FILE", policy.files,
               "Take the proxy and the rules for addresses from here; can repeat");
    flags.list("--allow", "HOST", policy.allowed_hosts,
               "Let the login reach this private address or range; can repeat");
    flags.list("--ca-file", "FILE", ca_files, "Also trust these PEM certificates; can repeat");
    flags.text("url", "URL", url, "The MCP server's");
  }

  Url mcp_url() const {
    auto parsed = parse_url(url);
    if (!parsed) throw ConfigError("give the MCP server's URL, such as https://mcp.example/mcp");
    return std::move(*parsed);
  }

  OwnClient connect() const {
    return {mcp_url(), policy::load(policy), load_trust_store(ca_files), nullptr};
  }

  std::string url;
  policy::PolicyOptions policy{.has_client_identities = true, .needs_secret_values = false};
  std::vector<std::string> ca_files;
  std::string client_id;
  std::string client_secret_file;
  std::vector<std::string> scopes;
  std::size_t port = 0;
};

std::string random_text() { return to_base64url(random_bytes(32)); }

// A new login keeps what the last one had, since the MCP server asks for one scope at a time.
std::string choose_scope(const LoginOptions& options, const oauth::Authority& authority,
                         const Login& earlier) {
  std::vector<std::string> lists =
      options.scopes.empty() ? std::vector{authority.scope} : options.scopes;
  if (earlier.issuer == authority.issuer) lists.insert(lists.begin(), earlier.scope);
  std::vector<std::string_view> names;
  for (const std::string& list : lists) {
    std::ranges::copy_if(split_list(list, ' '), std::back_inserter(names),
                         [&](auto name) { return !is_listed(names, name); });
  }
  if (authority.has_offline_access && !is_listed(names, "offline_access") && !names.empty())
    names.emplace_back("offline_access");
  return fmt::to_string(fmt::join(names, " "));
}

Login choose_client(const LoginOptions& options, const oauth::Authority& authority,
                    const Login& earlier) {
  const Url url = options.mcp_url();
  if (options.client_id.empty() && earlier.is_preregistered) {
    if (earlier.issuer == authority.issuer)
      return begin_login(url, authority, earlier.client_id, earlier.client_secret);
    throw ConfigError(
        fmt::format("the client of your last login belongs to {}, but the MCP server now names {}. "
                    "Pass --client-id, or log out first",
                    printable(earlier.issuer), printable(authority.issuer)));
  }
  const auto secret = options.client_secret_file.empty()
                          ? std::string()
                          : read_token_file(options.client_secret_file);
  if (!secret) throw ConfigError(secret.error().message);
  return begin_login(url, authority, options.client_id, *secret);
}

std::string code_in(oauth::Callback::Parameters answer, const oauth::Authority& authority) {
  // Before all else, because another issuer's words are not to be shown.
  if (answer.contains("iss") ? answer["iss"] != authority.issuer : authority.names_issuer)
    throw ConfigError(fmt::format("the browser came back from another issuer than {}",
                                  printable(authority.issuer)));
  if (answer.contains("error") || answer["code"].empty())
    throw ConfigError("the login was refused: " +
                      printable(trim(answer["error"] + " " + answer["error_description"]), 500));
  return answer["code"];
}

void replace_login(OwnClient& client, const Url& url, const Login& login) {
  Login old;
  {
    const oauth::LoginLock lock(url);
    contain([&] { old = oauth::read_login(url).value_or(Login()); });
    lock.save(login);
  }
  // For one client, some servers keep a single grant, which the new tokens would share.
  if (old.client_id == login.client_id || old.access_token.empty() ||
      old.revocation_endpoint.empty())
    return;
  if (const auto error = contain([&] { revoke_tokens(client, old); }))
    client::print_error("login", "the earlier login could not be revoked: " + error->message);
}

void log_in(const LoginOptions& options) {
  if (!options.client_secret_file.empty() && options.client_id.empty())
    throw ConfigError("--client-secret-file needs --client-id");
  if (options.port > UINT16_MAX) throw ConfigError("--port is at most 65535");
  const Url url = options.mcp_url();
  OwnClient client = options.connect();
  const oauth::Authority authority = oauth::discover(client, url);
  if (!authority.has_pkce)
    throw ConfigError(printable(authority.issuer) +
                      " does not offer PKCE with S256, without which a login is not safe");
  Url page = oauth::endpoint_url(authority.authorization_endpoint, "authorization endpoint");
  client.check_is_confidential(page);

  Login earlier;
  contain(
      [&] { earlier = oauth::read_login(url).value_or(Login()); });  // a damaged one is replaced
  Login login = choose_client(options, authority, earlier);
  login.scope = choose_scope(options, authority, earlier);
  login.callback_port = options.port != 0 || !options.client_id.empty()
                            ? static_cast<std::uint16_t>(options.port)
                            : earlier.callback_port;
  oauth::Callback callback(login.callback_port);
  if (login.client_id.empty()) register_client(client, authority, callback.uri(), login);

  const std::string verifier = random_text(), state = random_text();
  page.query =
      (page.query ? *page.query + '&' : "") +
      oauth::encode_form(
          {{"response_type", "code"},
           {"client_id", login.client_id},
           {"redirect_uri", callback.uri()},
           {"code_challenge", to_base64url(sha256(verifier))},
           {"code_challenge_method", "S256"},
           {"state", state},
           {"resource", login.resource},
           {"scope", login.scope},
           // OpenID providers give no refresh token without it.
           {"prompt", is_listed(split_list(login.scope, ' '), "offline_access") ? "consent" : ""}});
  write_all(STDERR_FILENO,
            "Log in at this address. If your browser is on another machine, paste here the address "
            "that it ends up at.\n");
  write_all(STDOUT_FILENO, page.to_string() + '\n');
  oauth::open_in_browser(page.to_string());
  const std::string code = code_in(callback.wait(state), authority);
  request_tokens(client,
                 {{"grant_type", "authorization_code"},
                  {"code", code},
                  {"redirect_uri", callback.uri()},
                  {"code_verifier", verifier}},
                 login);
  replace_login(client, url, login);
  write_all(STDERR_FILENO,
            fmt::format("Logged in. To use it, put this in a policy:\n[[secret]]\noauth = {}\n",
                        toml_string(login.url)));
}

void list_logins() {
  std::vector<std::string> lines;
  for (const std::filesystem::path& file : oauth::login_files()) {
    const auto error = contain([&] {
      const Login login = oauth::read_login_file(file);
      const bool has_expired = login.expires_at && *login.expires_at < oauth::wall_time();
      const bool is_live =
          !login.refresh_token.empty() || (!login.access_token.empty() && !has_expired);
      lines.push_back(fmt::format("{}\t{}\t{}\t{}\n", printable(login.url),
                                  is_live ? "active" : "ended", printable(login.issuer),
                                  printable(login.scope, 1000)));
    });
    if (error) client::print_error("login", error->message);
  }
  std::ranges::sort(lines);
  write_all(STDOUT_FILENO, fmt::to_string(fmt::join(lines, "")));
}

void log_out(const LoginOptions& options) {
  const Url url = options.mcp_url();
  OwnClient client = options.connect();
  const oauth::LoginLock lock(url);
  std::optional<Login> login;
  const auto error = contain([&] {
    login = oauth::read_login(url);
    if (login && !login->access_token.empty() && !login->revocation_endpoint.empty())
      revoke_tokens(client, *login);
  });
  lock.remove();
  if (error)
    throw ConfigError("the login is forgotten, but could not be revoked: " + error->message);
  if (!login)
    throw ConfigError("there is no login for that URL; `exec-server login --list` shows them");
  if (login->revocation_endpoint.empty())
    client::print_error(
        "logout",
        "the login is forgotten. Its server has no way to revoke it, so do that on its site");
}

int report_outcome(std::string_view command, const std::function<void()>& work) {
  std::signal(SIGPIPE, SIG_IGN);
  const auto error = contain(work);
  if (error) client::print_error(command, error->message);
  return error ? 1 : 0;
}

}  // namespace

int run_login_command(std::vector<std::string> arguments) {
  Flags flags("exec-server login",
              "Logs in to an MCP server with OAuth, in a browser. A [[secret]] with `oauth` then "
              "sends the token.");
  LoginOptions options;
  bool lists = false;
  flags.toggle("--list", lists, "List the logins, without their tokens");
  flags.text("--client-id", "ID", options.client_id,
             "A client that you have registered, or the URL of its metadata");
  flags.text("--client-secret-file", "FILE", options.client_secret_file, "That client's secret");
  flags.list("--scope", "SCOPES", options.scopes,
             "Ask for these, beside those of the last login; can repeat");
  flags.count("--port", options.port,
              "Of the redirect URI http://127.0.0.1:PORT/callback (default: a free one)");
  options.add_network_flags(flags);
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  return report_outcome("login", [&] { lists ? list_logins() : log_in(options); });
}

int run_logout_command(std::vector<std::string> arguments) {
  Flags flags("exec-server logout", "Revokes the login for an MCP server, and forgets it.");
  LoginOptions options;
  options.add_network_flags(flags);
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  return report_outcome("logout", [&] { log_out(options); });
}

}  // namespace exec_server
