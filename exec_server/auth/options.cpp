#include "exec_server/auth/options.h"

#include <fmt/core.h>

#include "support/flags.h"

namespace exec_server {
namespace {

Flags::Problem read_clock_skew(const std::string& text, std::optional<std::chrono::seconds>& skew) {
  const auto seconds = parse_unsigned(text);
  if (!seconds) return Error{fmt::format("`{}` is not a number of seconds", printable(text))};
  skew = std::chrono::seconds(std::min<std::uint64_t>(*seconds, INT64_MAX));
  return std::nullopt;
}

}  // namespace

void add_flags(Flags& flags, AuthOptions& options) {
  flags.choice("--ws-auth",
               {{"capability-token", AuthMode::capability_token},
                {"signed-bearer-token", AuthMode::signed_bearer_token}},
               options.mode, "Require a bearer token: a fixed one, or a JWT");
  flags.text("--ws-token-file", "FILE", options.token_file, "The fixed token");
  flags.text("--ws-token-sha256", "HEX", options.token_sha256, "The fixed token's SHA-256 digest");
  flags.text("--ws-shared-secret-file", "FILE", options.shared_secret_file,
             "The key that signs HS256 JWTs, 32 bytes or more");
  flags.text("--ws-jwks-file", "FILE", options.jwks_file,
             "The public keys for RS256, ES256 and EdDSA JWTs, as a JWK set");
  flags.text("--ws-issuer", "TEXT", options.issuer, "The `iss` that a JWT must have");
  flags.text("--ws-audience", "TEXT", options.audience, "The `aud` that a JWT must have");
  flags.custom(
      "--ws-max-clock-skew-seconds", "N",
      [&](const std::string& text) { return read_clock_skew(text, options.max_clock_skew); },
      "Leeway for a JWT's `exp` and `nbf` (default: 30)");
  flags.toggle("--ws-close-on-expiry", options.closes_on_expiry,
               "End a connection when its JWT expires");
}

void refuse_idle_flags(const AuthOptions& options) {
  const AuthMode mode = options.mode;
  const bool has_token_flags = !options.token_file.empty() || !options.token_sha256.empty();
  const bool has_jwt_flags = !options.shared_secret_file.empty() || !options.issuer.empty() ||
                             !options.audience.empty() || options.max_clock_skew;
  // The reference lacks these two, and the other messages are its own.
  if (mode != AuthMode::signed_bearer_token &&
      (!options.jwks_file.empty() || options.closes_on_expiry)) {
    throw ConfigError(
        "`--ws-jwks-file` and `--ws-close-on-expiry` require `--ws-auth signed-bearer-token`");
  }
  if (mode == AuthMode::none && (has_token_flags || has_jwt_flags)) {
    throw ConfigError(
        "websocket auth flags require `--ws-auth capability-token` or "
        "`--ws-auth signed-bearer-token`");
  }
  if (mode == AuthMode::capability_token && has_jwt_flags) {
    throw ConfigError(
        "`--ws-shared-secret-file`, `--ws-issuer`, `--ws-audience`, and "
        "`--ws-max-clock-skew-seconds` require `--ws-auth signed-bearer-token`");
  }
  if (mode == AuthMode::signed_bearer_token && has_token_flags) {
    throw ConfigError(
        "`--ws-token-file` and `--ws-token-sha256` require `--ws-auth capability-token`, not "
        "`signed-bearer-token`");
  }
}

}  // namespace exec_server
