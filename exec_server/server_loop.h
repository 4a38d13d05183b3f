#pragma once

#include "exec_server/reload.h"
#include "exec_server/transport/http_front.h"
#include "http_runner/chain.h"
#include "net/memory_trimmer.h"

namespace exec_server {

// What all the loops of a server share. Each part is safe to use from any of them.
struct SharedState {
  // Throws ConfigError.
  SharedState(const ServerOptions& server_options, Log& server_log, std::size_t descriptors);

  std::string render_metrics(bool is_draining);

  const ServerOptions& options;
  Log& log;
  Accounts accounts;
  SessionRegistry registry;
  Metrics metrics;
  std::unique_ptr<AuditLog> audit_log;
  policy::SseEndpoints endpoints;
  Operator* person = nullptr;
};

// One event loop's part of the server: its connections, and a chain of its own for their calls.
// Only post() is for other threads.
class ServerLoop {
 public:
  struct Hooks {
    std::function<void(bool is_quiet)> on_quiet;      // as in Connections
    std::function<void(AcceptedSocket)> to_acp_loop;  // as in FrontServices
  };

  // `loaded` has every part that the options call for. Throws ConfigError.
  ServerLoop(EventLoop& loop, SharedState& shared, const Reloaded& loaded, const CurlOptions& curl,
             Hooks hooks);
  ~ServerLoop() { connections_.clear(); }

  void post(std::function<void(ServerLoop&)> task) {
    post_([this, task = std::move(task)] { task(*this); });
  }

  void serve(AcceptedSocket accepted);
  void serve_stdio();
  void apply(const Reloaded& reloaded);
  InForce in_force() const { return {chain_.policy(), authenticator_, chain_.trust().piped}; }

  // The steps of a drain.
  void begin_drain();
  void refuse_requests() { services_.refuses_requests = true; }
  void fail_the_rest();
  void stop() { services_.loop.stop(); }
  // Once the loop has stopped: ends its connections, and then its chain, as Chain::finish() does.
  void disconnect() { connections_.clear(); }
  void wait_for_secrets(TimePoint deadline) { chain_.wait_for_secrets(deadline); }
  bool finish(bool went_well) { return chain_.finish(went_well); }

 private:
  void end_idle_streams();

  EventLoop::Poster post_;
  Authenticator authenticator_;
  Router router_;
  TlsIdentity tls_;
  MemoryTrimmer trimmer_;
  Chain chain_;
  Services services_;
  Connections connections_;
  AcpEndpoint acp_;
  FrontServices front_services_;
  Timer look_for_idle_;
};

}  // namespace exec_server
