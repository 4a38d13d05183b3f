#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace exec_server {

enum class AuthMode : std::uint8_t { none, capability_token, signed_bearer_token };

struct AuthOptions {
  AuthMode mode = AuthMode::none;
  std::string token_file;
  std::string token_sha256;
  std::string shared_secret_file;
  std::string jwks_file;
  std::string issuer;
  std::string audience;
  std::optional<std::chrono::seconds> max_clock_skew;
  bool closes_on_expiry = false;
};

// Throws ConfigError for a flag that the mode has no use for.
void refuse_idle_flags(const AuthOptions& options);

}  // namespace exec_server
