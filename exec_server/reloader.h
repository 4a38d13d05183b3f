#pragma once

#include <functional>
#include <thread>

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

// Reads the policy, its secrets and the certificates again, away from the loop.
class Reloader {
 public:
  Reloader(EventLoop& loop, const ServerOptions& options,
           std::function<void(const Reloaded&)> on_loaded)
      : post_(loop.poster()), options_(options), on_loaded_(std::move(on_loaded)) {}
  ~Reloader();

  void start();

 private:
  EventLoop::Poster post_;
  const ServerOptions& options_;
  std::function<void(const Reloaded&)> on_loaded_;
  bool is_wanted_again_ = false;
  std::thread thread_;
};

}  // namespace exec_server
