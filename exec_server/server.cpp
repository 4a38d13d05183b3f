#include "exec_server/server.h"

#include <openssl/ssl.h>

#include <csignal>

#include "exec_server/transport/stdio_connection.h"
#include "exec_server/transport/stdio_pumps.h"

namespace exec_server {
namespace {

// Sockets beyond the limits that stay open long enough to be told so.
constexpr std::size_t kMaxTurnedAway = 256;
// For last messages to leave, and then for clients to close their side.
constexpr auto kLastMessagesTime = std::chrono::seconds(1);
constexpr auto kGoodbyeTime = std::chrono::milliseconds(250);

TlsIdentity tls_identity_if_any(const Options& options) {
  if (options.tls_certificate.empty()) return nullptr;
  return load_tls_identity(options.tls_certificate, options.tls_key);
}

}  // namespace

Server::Server(const Options& options, Log& log)
    : options_(options),
      log_(log),
      addresses_(listen_addresses(options)),
      authenticator_(options.auth),
      router_(authenticator_, options.allowed_origins),
      tls_(tls_identity_if_any(options)),
      policy_(policy::load(options.policy)),
      signals_(loop_, {SIGTERM, SIGINT, SIGHUP}, [this](int signal) { on_signal(signal); }),
      trimmer_(loop_, [this] { services_.json.shrink(); }),
      pipeline_(loop_, log, options, policy_, descriptors_),
      services_{.loop = loop_,
                .log = log,
                .limits = options.limits,
                .runner = pipeline_.first(),
                .accounts = Accounts(options.limits, descriptors_),
                .registry = SessionRegistry(options.adopts_sessions),
                .on_activity = [this] { trimmer_.notice_activity(); }},
      connections_(loop_, [this] { on_quiet(); }),
      acp_(services_, connections_),
      doors_{services_, connections_, router_, acp_, [this] { return metrics(); }},
      stop_requests_(loop_, [this] { services_.refuses_requests = true; }),
      shut_down_(loop_, [this] { shut_down(); }),
      give_up_(loop_, [this] { loop_.stop(); }),
      exit_(loop_, [this] { loop_.stop(); }),
      reloader_(loop_, options, [this](const Reloaded& reloaded) { apply(reloaded); }) {
  for (const ListenAddress& address : addresses_) {
    listen(address);
  }
  announce(*std::exchange(policy_, nullptr));
  if (options.exits_on_stdin_close && !listeners_.empty()) {
    watch_stdin([this, post = loop_.poster()] { post([this] { stop_now(); }); });
  }
}

Server::~Server() { connections_.clear(); }

int Server::run() {
  return_free_memory();  // what loading the files took
  loop_.run();
  listeners_.clear();
  connections_.clear();
  return pipeline_.finish() ? 0 : 1;
}

void Server::listen(ListenAddress address) {
  if (address.kind == ListenAddress::Kind::stdio) {
    return connections_.add(std::make_unique<StdioConnection>(
        services_, *services_.accounts.open({}), [this] { loop_.stop(); }));
  }
  const auto on_accept = [this, address](UniqueFd socket, bool is_last_resort) {
    accept(address, std::move(socket), is_last_resort);
  };
  if (address.is_tcp()) {
    address.endpoint.port = listeners_.emplace_back(loop_, address.endpoint, on_accept).port();
  } else {
    listeners_.emplace_back(loop_, address.path, options_.socket_mode, on_accept);
  }
  urls_.push_back(address.to_string());
}

void Server::accept(const ListenAddress& address, UniqueFd socket, bool is_last_resort) {
  trimmer_.notice_activity();
  const Resources& whole = services_.accounts.whole();
  const std::optional<Failure> refusal =
      is_last_resort ? out_of_descriptors() : services_.accounts.why_no_socket(whole);
  if (whole.sockets.used() >= whole.sockets.limit() + kMaxTurnedAway) return;
  auto wire = std::make_unique<Wire>(loop_, std::move(socket));
  if (address.kind == ListenAddress::Kind::wss) {
    SSL* tls = SSL_new(tls_.get());
    if (tls == nullptr) return;
    SSL_set_accept_state(tls);
    wire->start_tls(tls);
  }
  auto front = std::make_unique<HttpFront>(
      doors_, std::move(wire), address.is_tcp() && address.endpoint.address.is_loopback());
  if (refusal) front->turn_away(*refusal);
  connections_.add(std::move(front));
}

std::string Server::metrics() {
  const Resources& whole = services_.accounts.whole();
  return render_metrics(services_.metrics, {.open_connections = whole.sockets.used(),
                                            .open_sessions = whole.sessions.used(),
                                            .buffered_bytes = whole.memory.used(),
                                            .lost_audit_lines = pipeline_.lost_audit_lines(),
                                            .is_draining = connections_.is_draining()});
}

void Server::on_signal(int signal) {
  if (signal == SIGHUP) {
    pipeline_.reopen_audit_log();
    return reloader_.start();
  }
  if (!connections_.is_draining()) return drain();
  stop_now();
}

void Server::stop_now() {
  connections_.begin_drain();
  shut_down();
  give_up_.start(kGoodbyeTime);
}

void Server::apply(const Reloaded& reloaded) {
  if (reloaded.policy) {
    pipeline_.set_policy(reloaded.policy);
    announce(*reloaded.policy);
  }
  if (reloaded.trust) pipeline_.set_trust(reloaded.trust);
  if (reloaded.tls) tls_ = reloaded.tls;
  for (const std::string& error : reloaded.errors) {
    log_.error("reload failed, and the old version stays in force: {}", error);
  }
  if (reloaded.errors.empty()) log_.info("reloaded the policy, secrets and certificates");
  trimmer_.notice_activity();
}

void Server::announce(const policy::Policy& policy) {
  services_.offers_named_secrets = policy.has_secret_on_request();
  for (const std::string& notice : policy.notices()) {
    log_.warn("{}", notice);
  }
}

void Server::drain() {
  const Duration timeout = options_.drain_timeout;
  if (const std::size_t open = services_.metrics.open_requests; open > 0) {
    log_.info("draining for up to {}; requests in flight: {}", format_duration(timeout), open);
  }
  connections_.begin_drain();
  // A running MCP call can need another request, such as the answer to a question.
  stop_requests_.start(timeout / 2);
  shut_down_.start(timeout);
}

void Server::shut_down() {
  services_.refuses_requests = true;
  shut_down_.cancel();
  connections_.shut_down();
  give_up_.start(kLastMessagesTime);
}

void Server::on_quiet() {
  if (connections_.empty()) return loop_.stop();
  if (!exit_.is_running()) exit_.start(kGoodbyeTime);
}

}  // namespace exec_server
