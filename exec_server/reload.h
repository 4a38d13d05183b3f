#pragma once

#include "exec_server/options.h"
#include "exec_server/tls_identity.h"
#include "http_runner/curl/trust_store.h"

namespace exec_server {

// What could be read again. A part that is null stays as it was.
struct Reloaded {
  std::shared_ptr<const policy::Policy> policy;
  std::optional<TrustStore> trust;
  TlsIdentity tls;
  std::vector<std::string> parts;   // those that could, in words
  std::vector<std::string> errors;  // for the others
};

// Reads the policy, its secrets and the certificates again. It blocks.
Reloaded load_again(const ServerOptions& options);

}  // namespace exec_server
