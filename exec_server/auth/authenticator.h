#pragma once

#include <optional>

#include "exec_server/auth/jwt.h"
#include "exec_server/session/accounts.h"
#include "protocol/headers.h"

namespace exec_server {

enum class AuthMode : std::uint8_t { none, capability_token, signed_bearer_token };

struct AuthOptions {
  AuthMode mode = AuthMode::none;
  std::string token_file;
  std::string token_sha256;
  std::string shared_secret_file;
  std::string issuer;
  std::string audience;
  std::optional<std::chrono::seconds> max_clock_skew;
};

// Tells who sent a request, from its Authorization header.
class Authenticator {
 public:
  // Reads the files. Throws ConfigError.
  explicit Authenticator(const AuthOptions& options);

  bool is_enabled() const { return mode_ != AuthMode::none; }
  Result<Identity> authenticate(const Headers& headers) const;

 private:
  void load_token(const AuthOptions& options);
  void load_jwt_rules(const AuthOptions& options);

  AuthMode mode_;
  std::string token_digest_;  // SHA-256, in lower-case hex
  JwtRules jwt_;
};

}  // namespace exec_server
