#include "exec_server/auth/authenticator.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>

#include "support/file.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kDigestHexSize = 2 * SHA256_DIGEST_LENGTH;

std::string sha256_hex(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return to_hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

bool must_read(const std::string& path, bool is_first_time) {
  return !path.empty() && (is_first_time || !is_read_once(path));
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

Authenticator::Authenticator(const AuthOptions& options)
    : mode_(options.mode), closes_on_expiry_(options.closes_on_expiry) {
  refuse_idle_flags(options);
  load(options);
}

Authenticator Authenticator::reloaded(const AuthOptions& options) const {
  Authenticator next = *this;
  next.load(options);
  return next;
}

void Authenticator::load(const AuthOptions& options) {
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
    if (!must_read(options.token_file, token_digest_.empty())) return;
    const auto token = read_token_file(options.token_file);
    if (!token) throw ConfigError("websocket auth secret: " + token.error().message);
    if (!is_printable_ascii(*token)) {
      throw ConfigError(fmt::format("websocket auth secret {} must be one line of printable ASCII",
                                    options.token_file));
    }
    token_digest_ = sha256_hex(*token);
    return;
  }
  token_digest_ = to_lower(trim(options.token_sha256));
  if (token_digest_.size() != kDigestHexSize ||
      token_digest_.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw ConfigError("--ws-token-sha256 must be a 64-character hex SHA-256 digest");
  }
}

void Authenticator::load_jwt_rules(const AuthOptions& options) {
  if (options.shared_secret_file.empty() && options.jwks_file.empty()) {
    throw ConfigError(
        "`--ws-shared-secret-file` is required when `--ws-auth signed-bearer-token` is set, "
        "unless `--ws-jwks-file` is given");
  }
  if (must_read(options.shared_secret_file, jwt_.shared_key.empty())) {
    jwt_.shared_key = read_shared_key(options.shared_secret_file);
  }
  if (must_read(options.jwks_file, jwt_.public_keys.empty())) {
    JwkSet set = read_jwks_file(options.jwks_file);
    jwt_.public_keys = std::move(set.keys);
    key_faults_ = std::move(set.faults);
  }
  jwt_.issuer = options.issuer;
  jwt_.audience = options.audience;
  jwt_.max_clock_skew = options.max_clock_skew.value_or(jwt_.max_clock_skew);
}

Result<Bearer> Authenticator::authenticate(const Headers& headers) const {
  if (mode_ == AuthMode::none) return Bearer{};
  const auto token = bearer_token(headers);
  if (!token) return token.error();
  if (mode_ == AuthMode::capability_token) {
    if (CRYPTO_memcmp(sha256_hex(*token).data(), token_digest_.data(), kDigestHexSize) != 0) {
      return Error{"invalid websocket bearer token"};
    }
    return Bearer{Identity{"token"}};
  }
  const auto jwt = verify_jwt(*token, jwt_, std::chrono::system_clock::now());
  if (!jwt) return jwt.error();
  Bearer bearer{jwt->subject.empty() ? Identity{"jwt"} : Identity{jwt->subject, true}};
  if (closes_on_expiry_) bearer.closes_at = Clock::now() + jwt->time_left;
  return bearer;
}

}  // namespace exec_server
