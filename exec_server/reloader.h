#pragma once

#include <functional>

#include "exec_server/options.h"
#include "exec_server/tls_identity.h"
#include "http_runner/curl/trust_store.h"
#include "support/worker.h"

namespace exec_server {

// What could be read again. A part that is null stays as it was.
struct Reloaded {
  std::shared_ptr<const policy::Policy> policy;
  std::optional<TrustStore> trust;
  TlsIdentity tls;
  std::vector<std::string> parts;   // those that could, in words
  std::vector<std::string> errors;  // for the others
};

// Reads the policy, its secrets and the certificates again, away from the loop.
class Reloader {
 public:
  Reloader(EventLoop& loop, const ServerOptions& options,
           std::function<void(const Reloaded&)> on_loaded);

  // Signals that come during a load make one more, since the files may have changed meanwhile.
  void start() { worker_.add({}, 0); }

 private:
  Worker<std::monostate> worker_;
};

}  // namespace exec_server
