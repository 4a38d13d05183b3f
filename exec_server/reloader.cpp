#include "exec_server/reloader.h"

#include <fmt/core.h>

namespace exec_server {
namespace {

Reloaded load_again(const ServerOptions& options) {
  Reloaded result;
  const auto attempt = [&](const std::string& part, const auto& load) {
    if (const auto error = contain(load)) {
      result.errors.push_back(fmt::format("keeping the old {}: {}", part, error->message));
    } else {
      result.parts.push_back(part);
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

Reloader::Reloader(EventLoop& loop, const ServerOptions& options,
                   std::function<void(const Reloaded&)> on_loaded)
    : worker_(0, [&options, post = loop.poster(), on_loaded = std::move(on_loaded)](auto&) {
        post([on_loaded, result = load_again(options)] { on_loaded(result); });
      }) {}

}  // namespace exec_server
