#include "exec_server/reload.h"

#include <fmt/core.h>

#include "support/file.h"

namespace exec_server {

Reloaded load_first(const ServerOptions& options) {
  Reloaded result;
  result.authenticator.emplace(options.auth);
  if (!options.tls_certificate.empty())
    result.tls = load_tls_identity(options.tls_certificate, options.tls_key);
  result.policy = policy::load(options.policy);
  if (!options.recording.is_offline()) result.trust = load_trust_store(options.ca_files);
  return result;
}

Reloaded load_again(const ServerOptions& options, const InForce& in_force) {
  if (!options.policy.sandbox_writes.empty()) {
    return {.errors = {"nothing is reloaded, because a sandbox could have changed the files"}};
  }
  Reloaded result;
  const auto attempt = [&](const std::string& part, const auto& load) {
    if (const auto error = contain(load)) {
      result.errors.push_back(fmt::format("keeping the old {}: {}", part, error->message));
    } else {
      result.parts.push_back(part);
    }
  };
  attempt("policy", [&] {
    const policy::Reload reload = policy::reload(options.policy, *in_force.policy);
    result.policy = reload.policy;
    for (const std::string& problem : reload.problems) {
      result.errors.push_back("the rules apply, but requests that need this secret fail: " +
                              problem);
    }
  });
  if (!options.recording.is_offline()) {
    attempt("trusted roots",
            [&] { result.trust = load_trust_store(options.ca_files, in_force.piped_roots); });
  }
  if (!options.tls_certificate.empty() && !is_read_once(options.tls_certificate) &&
      !is_read_once(options.tls_key)) {
    attempt("certificate",
            [&] { result.tls = load_tls_identity(options.tls_certificate, options.tls_key); });
  }
  if (in_force.authenticator.is_enabled()) {
    attempt(options.auth.mode == AuthMode::capability_token ? "token" : "JWT keys",
            [&] { result.authenticator = in_force.authenticator.reloaded(options.auth); });
  }
  return result;
}

}  // namespace exec_server
