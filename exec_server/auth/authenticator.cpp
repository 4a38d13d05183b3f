#include "exec_server/auth/authenticator.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>

#include "support/file.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kShortestJwtKey = 32;
constexpr std::size_t kDigestHexSize = 2 * SHA256_DIGEST_LENGTH;

std::string sha256_hex(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return to_hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

std::string read_auth_secret(const std::string& path) {
  auto secret = read_token_file(path);
  if (!secret) throw ConfigError("websocket auth secret: " + secret.error().message);
  return std::move(*secret);
}

bool is_printable_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

Result<std::string_view> bearer_token(const Headers& headers) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string* header = find_header(headers, "authorization");
  if (header == nullptr) return Error{"missing websocket bearer token"};
  const std::string_view value = trim(*header);
  if (!equals_ignoring_case(value.substr(0, kScheme.size()), kScheme) ||
      !is_printable_ascii(value)) {
    return Error{"invalid authorization header"};
  }
  return trim(value.substr(kScheme.size()));
}

}  // namespace

Authenticator::Authenticator(const AuthOptions& options) : mode_(options.mode) {
  const bool has_token_flags = !options.token_file.empty() || !options.token_sha256.empty();
  const bool has_jwt_flags = !options.shared_secret_file.empty() || !options.issuer.empty() ||
                             !options.audience.empty() || options.max_clock_skew;
  if (mode_ == AuthMode::none && (has_token_flags || has_jwt_flags)) {
    throw ConfigError(
        "websocket auth flags require `--ws-auth capability-token` or "
        "`--ws-auth signed-bearer-token`");
  }
  if (mode_ == AuthMode::capability_token && has_jwt_flags) {
    throw ConfigError(
        "`--ws-shared-secret-file`, `--ws-issuer`, `--ws-audience`, and "
        "`--ws-max-clock-skew-seconds` require `--ws-auth signed-bearer-token`");
  }
  if (mode_ == AuthMode::signed_bearer_token && has_token_flags) {
    throw ConfigError(
        "`--ws-token-file` and `--ws-token-sha256` require `--ws-auth capability-token`, not "
        "`signed-bearer-token`");
  }
  if (mode_ == AuthMode::capability_token) load_token(options);
  if (mode_ == AuthMode::signed_bearer_token) load_jwt_rules(options);
}

void Authenticator::load_token(const AuthOptions& options) {
  if (options.token_file.empty() == options.token_sha256.empty()) {
    throw ConfigError(options.token_file.empty()
                          ? "`--ws-token-file` or `--ws-token-sha256` is required when "
                            "`--ws-auth capability-token` is set"
                          : "`--ws-token-file` and `--ws-token-sha256` are mutually exclusive");
  }
  if (!options.token_file.empty()) {
    const std::string token = read_auth_secret(options.token_file);
    if (!is_printable_ascii(token)) {
      throw ConfigError(fmt::format("websocket auth secret {} must be one line of printable ASCII",
                                    options.token_file));
    }
    token_digest_ = sha256_hex(token);
    return;
  }
  token_digest_ = to_lower(trim(options.token_sha256));
  if (token_digest_.size() != kDigestHexSize ||
      token_digest_.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw ConfigError("--ws-token-sha256 must be a 64-character hex SHA-256 digest");
  }
}

void Authenticator::load_jwt_rules(const AuthOptions& options) {
  if (options.shared_secret_file.empty()) {
    throw ConfigError(
        "`--ws-shared-secret-file` is required when `--ws-auth signed-bearer-token` is set");
  }
  jwt_ = {read_auth_secret(options.shared_secret_file), options.issuer, options.audience,
          options.max_clock_skew.value_or(jwt_.max_clock_skew)};
  if (jwt_.key.size() < kShortestJwtKey) {
    throw ConfigError(fmt::format("signed websocket bearer secret {} must be at least {} bytes",
                                  options.shared_secret_file, kShortestJwtKey));
  }
}

Result<Identity> Authenticator::authenticate(const Headers& headers) const {
  if (mode_ == AuthMode::none) return Identity{};
  const auto token = bearer_token(headers);
  if (!token) return token.error();
  if (mode_ == AuthMode::capability_token) {
    if (CRYPTO_memcmp(sha256_hex(*token).data(), token_digest_.data(), kDigestHexSize) != 0) {
      return Error{"invalid websocket bearer token"};
    }
    return Identity{"token"};
  }
  const auto subject = verify_jwt(*token, jwt_, std::chrono::system_clock::now());
  if (!subject) return subject.error();
  return subject->empty() ? Identity{"jwt"} : Identity{*subject, true};
}

}  // namespace exec_server
