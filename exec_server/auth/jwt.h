#pragma once

#include <chrono>
#include <string>

#include "exec_server/auth/jwks.h"
#include "support/clock.h"
#include "support/result.h"

namespace exec_server {

struct JwtRules {
  std::string shared_key;  // for HS256; empty if there is none
  std::vector<PublicKey> public_keys;
  std::string issuer;    // checked unless empty
  std::string audience;  // likewise
  std::chrono::seconds max_clock_skew{30};
};

struct VerifiedJwt {
  std::string subject;  // empty if it has none
  Duration time_left;   // until it would be refused
};

// The errors are the reference's texts.
Result<VerifiedJwt> verify_jwt(std::string_view token, const JwtRules& rules,
                               std::chrono::system_clock::time_point now);

// An HS256 token. `claims` is a JSON object.
std::string sign_jwt(std::string_view claims, const std::string& shared_key);

// Throws ConfigError.
std::string read_shared_key(const std::string& path);

}  // namespace exec_server
