#include "http_runner/secrets/oauth/token_source.h"

#include <fmt/core.h>

#include "http_runner/secrets/oauth/login_store.h"
#include "http_runner/secrets/oauth/token_endpoint.h"

namespace exec_server::oauth {
namespace {

// So soon a server hears of a logout, a new login, or another's refresh.
constexpr Duration kRereadLogin = std::chrono::seconds(1);

constexpr Duration kLongestToken = std::chrono::hours(24);

Duration time_until(std::optional<WallTime> time, Duration most) {
  return time ? std::min<Duration>(bounded(*time - wall_time()), most) : most;
}

TokenSource::Token token_of(const Login& login, std::optional<WallTime> look_again_at,
                            Duration at_latest) {
  return {login.access_token, time_until(look_again_at, at_latest),
          time_until(login.expires_at, kLongestToken)};
}

bool is_usable(const Login& login, std::string_view rejected, std::optional<WallTime> until) {
  return !login.access_token.empty() && login.access_token != rejected &&
         (!until || wall_time() < *until);
}

}  // namespace

TokenSource::Token TokenSource::obtain(OwnClient& client, const SecretSource& client_secret,
                                       std::string_view rejected, int stop_fd) {
  return client_id.empty() ? from_login(client, rejected, stop_fd)
                           : from_client_credentials(client, client_secret, stop_fd);
}

TokenSource::Token TokenSource::from_login(OwnClient& client, std::string_view rejected,
                                           int stop_fd) const {
  const auto gone = [&](std::string_view cause) {
    return ConfigError(fmt::format("{}. To log in, run: {}", cause, login_command(url)));
  };
  const auto read = [&] {
    std::optional<Login> found = read_login(url);
    if (!found || found->access_token.empty())
      throw gone(found ? "the login has ended" : "there is no login");
    return std::move(*found);
  };
  Login login = read();
  if (is_usable(login, rejected, login.refresh_at()))
    return token_of(login, login.refresh_at(), kRereadLogin);

  // A refresh token works once, and using it again can cost the whole grant.
  const LoginLock lock(url, stop_fd);
  login = read();
  try {
    if (!is_usable(login, rejected, login.refresh_at())) {
      if (login.refresh_token.empty())
        throw gone("the token is no longer good, and came without a way to refresh it");
      lock.save(login);  // if that fails, better now than with the only good token in hand
      Login next = login;
      request_tokens(
          client, {{"grant_type", "refresh_token"}, {"refresh_token", login.refresh_token}}, next);
      lock.save(next);
      login = std::move(next);
    }
    return token_of(login, login.refresh_at(), kRereadLogin);
  } catch (const GrantRefused& refusal) {
    login.access_token = login.refresh_token = "";
    lock.save(login);
    throw gone(fmt::format("the login has ended: {}", refusal.what()));
  } catch (const ConfigError&) {
    if (!is_usable(login, rejected, login.expires_at)) throw;
    return token_of(login, login.expires_at, kRereadLogin);
  }
}

TokenSource::Token TokenSource::from_client_credentials(OwnClient& client,
                                                        const SecretSource& client_secret,
                                                        int stop_fd) {
  const auto secret = client_secret.fetch(stop_fd);
  if (!secret)
    throw ConfigError(client_secret.kind == SecretSource::Kind::command
                          ? secret.error().message
                          : "the client secret cannot be read");
  // Only once, so that the MCP server cannot later have the secret sent elsewhere.
  if (!own_login_) {
    const Authority authority = discover(client, url);
    if (!issuer.empty() && authority.issuer != issuer)
      throw ConfigError(fmt::format("the MCP server names the issuer `{}`, and not the policy's",
                                    printable(authority.issuer)));
    own_login_ = begin_login(url, authority, client_id, *secret);
    own_login_->scope = scope.empty() ? authority.scope : scope;
  }
  own_login_->client_secret = *secret;
  request_tokens(client, {{"grant_type", "client_credentials"}, {"scope", own_login_->scope}},
                 *own_login_);
  return token_of(*own_login_, own_login_->refresh_at(), kLongestToken);
}

}  // namespace exec_server::oauth
