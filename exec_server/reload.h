#pragma once

#include "exec_server/options.h"
#include "exec_server/tls_identity.h"
#include "http_runner/curl/trust_store.h"

namespace exec_server {

// What a reload takes over from, for the parts that cannot be read twice.
struct InForce {
  std::shared_ptr<const policy::Policy> policy;
  Authenticator authenticator;
  std::map<std::string, std::string> piped_roots;
};

// What could be read again. A part that is null stays as it was.
struct Reloaded {
  std::shared_ptr<const policy::Policy> policy;
  std::optional<Authenticator> authenticator;
  std::optional<TrustStore> trust;
  TlsIdentity tls;
  std::vector<std::string> parts;   // those that could, in words
  std::vector<std::string> errors;  // for the others
  bool is_grant = false;            // nothing was read: a person has added to the policy
};

// Reads all that the options name, for start-up. Throws ConfigError.
Reloaded load_first(const ServerOptions& options);

// Reads the policy, its secrets, the tokens and the certificates again. It blocks.
Reloaded load_again(const ServerOptions& options, const InForce& in_force);

}  // namespace exec_server
