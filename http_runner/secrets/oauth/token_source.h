#pragma once

#include "http_runner/secrets/oauth/login.h"
#include "http_runner/secrets/secret_source.h"

namespace exec_server {
class OwnClient;
}

namespace exec_server::oauth {

// Where an OAuth secret's tokens come from: the user's login, or else the client credentials grant.
// One thread uses it at a time.
class TokenSource {
 public:
  struct Token {
    std::string text;
    Duration fresh_for;
    Duration good_for;
  };

  // Blocks, and throws ConfigError. It does not give `rejected` again. Once a request for tokens
  // has gone out, `stop_fd` no longer stops it.
  Token obtain(OwnClient& client, const SecretSource& client_secret, std::string_view rejected,
               int stop_fd);

  Url url;
  // For the client credentials grant.
  std::string client_id;
  std::string scope;
  std::string issuer;

 private:
  Token from_login(OwnClient& client, std::string_view rejected, int stop_fd) const;
  Token from_client_credentials(OwnClient& client, const SecretSource& client_secret, int stop_fd);

  std::optional<Login> own_login_;
};

}  // namespace exec_server::oauth
