#pragma once

#include "http_runner/secrets/oauth/discovery.h"
#include "http_runner/secrets/oauth/login.h"

// What a client asks of an authorization server. Failures throw ConfigError.
namespace exec_server::oauth {

using Form = std::vector<std::pair<std::string_view, std::string>>;

// Fields without a value are left out.
std::string encode_form(const Form& form);

// The server will never honour this grant or this client, so trying again is no use.
class GrantRefused : public ConfigError {
 public:
  using ConfigError::ConfigError;
};

// It has no tokens yet. Without a `client_id`, it must be registered.
Login begin_login(const Url& url, const Authority& authority, std::string client_id,
                  std::string client_secret);
void register_client(OwnClient& client, const Authority& authority, const std::string& redirect_uri,
                     Login& login);

// Puts the tokens that `grant` gives into `login`.
void request_tokens(OwnClient& client, Form grant, Login& login);
void revoke_tokens(OwnClient& client, const Login& login);

}  // namespace exec_server::oauth
