#include "exec_server/server_loop.h"

#include <openssl/ssl.h>

#include "exec_server/transport/stdio_connection.h"

namespace exec_server {

SharedState::SharedState(const ServerOptions& server_options, Log& server_log,
                         std::size_t descriptors)
    : options(server_options),
      log(server_log),
      accounts(options.limits, descriptors, options.policy.only_client),
      registry(options.adopts_sessions) {
  if (!options.audit.path.empty()) {
    audit_log = std::make_unique<AuditLog>(options.audit.path, log, options.audit.notes_starts);
  } else if (options.audit.notes_starts) {
    throw ConfigError("--audit-starts needs --audit-log");
  } else if (options.audit.notes_mcp) {
    throw ConfigError("--audit-mcp needs --audit-log");
  }
}

std::string SharedState::render_metrics(bool is_draining) {
  const std::uint64_t lost_lines = audit_log ? audit_log->lost_lines() : 0;
  return exec_server::render_metrics(metrics, accounts.whole(), lost_lines, is_draining);
}

ServerLoop::ServerLoop(EventLoop& loop, SharedState& shared, const Reloaded& loaded,
                       const CurlOptions& curl, Hooks hooks)
    : post_(loop.poster()),
      authenticator_(*loaded.authenticator),
      router_(authenticator_, shared.options.allowed_origins),
      tls_(loaded.tls),
      trimmer_(loop, [this] { services_.json.shrink(); }),
      chain_(loop, shared.log,
             {loaded.policy,
              shared.audit_log.get(),
              shared.options.recording,
              loaded.trust.value_or(TrustStore()),
              curl,
              shared.options.audit.notes_mcp,
              {shared.person, &shared.endpoints, !shared.options.recording.is_in_use()}}),
      services_{.loop = loop,
                .log = shared.log,
                .limits = shared.options.limits,
                .runner = chain_.first(),
                .accounts = shared.accounts,
                .registry = shared.registry,
                .metrics = shared.metrics,
                .on_activity = [this] { trimmer_.notice_activity(); },
                .policy = loaded.policy,
                .replayed_origins = chain_.replayed_origins(),
                .deck = chain_.deck()},
      connections_(loop, std::move(hooks.on_quiet)),
      acp_(services_, connections_),
      front_services_{services_,
                      connections_,
                      router_,
                      acp_,
                      [this, &shared] { return shared.render_metrics(connections_.is_draining()); },
                      std::move(hooks.to_acp_loop)},
      look_for_idle_(loop, [this] { end_idle_streams(); }) {}

void ServerLoop::serve(AcceptedSocket accepted) {
  trimmer_.notice_activity();
  auto wire = std::make_unique<Wire>(services_.loop, std::move(accepted.socket));
  if (accepted.uses_tls) {
    SSL* tls = SSL_new(tls_.get());
    if (tls == nullptr) return;
    SSL_set_accept_state(tls);
    wire->start_tls(tls);
  }
  auto front = std::make_unique<HttpFront>(front_services_, std::move(wire),
                                           std::move(accepted.claim), accepted.is_loopback_tcp);
  if (accepted.refusal) front->turn_away(*accepted.refusal);
  connections_.add(std::move(front));
}

void ServerLoop::serve_stdio() {
  connections_.add(std::make_unique<StdioConnection>(services_, *services_.accounts.open({}),
                                                     [this] { stop(); }));
}

void ServerLoop::apply(const Reloaded& reloaded) {
  if (reloaded.policy) {
    services_.policy = reloaded.policy;
    chain_.set_policy(reloaded.policy);
  }
  if (reloaded.authenticator) authenticator_ = *reloaded.authenticator;
  if (reloaded.trust) chain_.set_trust(*reloaded.trust);
  if (reloaded.tls) tls_ = reloaded.tls;
  trimmer_.notice_activity();
}

void ServerLoop::begin_drain() {
  connections_.begin_drain();
  end_idle_streams();
}

// Every MCP client holds one, and it would never end by itself.
void ServerLoop::end_idle_streams() {
  for (Session* session : services_.sessions) {
    session->end_idle_streams();
  }
  look_for_idle_.start(std::chrono::milliseconds(100));
}

void ServerLoop::fail_the_rest() {
  refuse_requests();
  connections_.begin_drain();
  connections_.shut_down();
}

}  // namespace exec_server
