#include "exec_server/reloader.h"

#include <fmt/core.h>

#include "support/process.h"

namespace exec_server {
namespace {

Reloaded load_again(const ServerOptions& options) {
  Reloaded result;
  const auto attempt = [&](const std::string& part, const auto& load) {
    try {
      load();
      result.parts.push_back(part);
    } catch (const ConfigError& error) {
      result.errors.push_back(fmt::format("keeping the old {}: {}", part, error.what()));
    }
  };
  attempt("policy", [&] { result.policy = policy::load(options.policy); });
  if (!options.recording.is_offline()) {
    attempt("trusted roots", [&] { result.trust = load_trust_store(options.ca_files); });
  }
  if (!options.tls_certificate.empty()) {
    attempt("certificate",
            [&] { result.tls = load_tls_identity(options.tls_certificate, options.tls_key); });
  }
  return result;
}

}  // namespace

Reloader::~Reloader() {
  if (thread_.joinable()) thread_.join();
}

void Reloader::start() {
  // The files may have changed since the running load read them.
  is_wanted_again_ = thread_.joinable();
  if (is_wanted_again_) return;
  thread_ = start_thread([this] {
    post_([this, result = load_again(options_)] {
      thread_.join();
      on_loaded_(result);
      if (is_wanted_again_) start();
    });
  });
}

}  // namespace exec_server
