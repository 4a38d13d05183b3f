#include "exec_server/auth/options.h"

#include "support/result.h"

namespace exec_server {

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
