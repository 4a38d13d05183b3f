#include "exec_server/reloader.h"

namespace exec_server {
namespace {

Reloaded load_again(const Options& options) {
  Reloaded result;
  const auto attempt = [&](const auto& load) {
    try {
      load();
    } catch (const ConfigError& error) {
      result.errors.emplace_back(error.what());
    }
  };
  attempt([&] { result.policy = policy::load(options.policy); });
  if (!options.har.is_offline())
    attempt([&] { result.trust = load_trust_store(options.ca_files); });
  if (!options.tls_certificate.empty()) {
    attempt([&] { result.tls = load_tls_identity(options.tls_certificate, options.tls_key); });
  }
  return result;
}

}  // namespace

void Reloader::start() {
  // The files may have changed since the running load read them.
  is_wanted_again_ = thread_.joinable();
  if (is_wanted_again_) return;
  thread_ = std::jthread([this] {
    post_([this, result = load_again(options_)] {
      thread_.join();
      on_loaded_(result);
      if (is_wanted_again_) start();
    });
  });
}

}  // namespace exec_server
