#pragma once

#include <optional>

#include "exec_server/auth/jwt.h"
#include "exec_server/auth/options.h"
#include "exec_server/session/accounts.h"
#include "protocol/headers.h"

namespace exec_server {

struct Bearer {
  Identity identity;
  std::optional<TimePoint> closes_at;  // with --ws-close-on-expiry
};

// Tells who sent a request, from its Authorization header.
class Authenticator {
 public:
  // Reads the files. Throws ConfigError.
  explicit Authenticator(const AuthOptions& options);

  // Reads them again, but for those that were pipes.
  Authenticator reloaded(const AuthOptions& options) const;

  bool is_enabled() const { return mode_ != AuthMode::none; }
  // Why keys of the JWK set were passed over, if they were meant for us. Otherwise empty.
  const std::string& key_faults() const { return key_faults_; }
  Result<Bearer> authenticate(const Headers& headers) const;

 private:
  void load(const AuthOptions& options);
  void load_token(const AuthOptions& options);
  void load_jwt_rules(const AuthOptions& options);

  AuthMode mode_;
  bool closes_on_expiry_;
  std::string token_digest_;  // SHA-256, in lower-case hex
  JwtRules jwt_;
  std::string key_faults_;
};

}  // namespace exec_server
