#include "exec_server/server.h"

#include <fmt/ranges.h>
#include <openssl/ssl.h>

#include <csignal>

#include "exec_server/transport/stdio_connection.h"
#include "exec_server/transport/stdio_pumps.h"
#include "support/process.h"

namespace exec_server {
namespace {

// Sockets beyond the limits that stay open long enough to be told so.
constexpr std::size_t kMaxTurnedAway = 256;

CurlOptions curl_options(const ServerOptions& options, std::size_t descriptors) {
  // Large reads may then hold an eighth of the memory at worst.
  return {options.uses_http2, std::min<std::size_t>(options.limits.max_memory / (8 * kMiB), 128),
          descriptors};
}

TlsIdentity tls_identity_if_any(const ServerOptions& options) {
  if (options.tls_certificate.empty()) return nullptr;
  return load_tls_identity(options.tls_certificate, options.tls_key);
}

// For after the loop, when all that is left is to wait for the disk. A second signal leaves that a
// little time, so a late one does not change the exit status of a healthy server.
void exit_if_signalled_while_stuck(bool was_signalled_twice) {
  contain([was_signalled_twice] {
    start_thread([was_signalled_twice] {
      sigset_t signals;
      sigemptyset(&signals);
      sigaddset(&signals, SIGTERM);
      sigaddset(&signals, SIGINT);
      if (int received = 0; !was_signalled_twice) ::sigwait(&signals, &received);
      std::this_thread::sleep_for(std::chrono::seconds(5));
      write_all(
          STDERR_FILENO,
          "Error: gave up waiting for the disk; the recording or the audit log is incomplete\n");
      ::_exit(1);
    }).detach();
  });
}

}  // namespace

Server::Server(const ServerOptions& options, Log& log)
    : options_(options),
      log_(log),
      addresses_(listen_addresses(options)),
      authenticator_(options.auth),
      router_(authenticator_, options.allowed_origins),
      tls_(tls_identity_if_any(options)),
      policy_(policy::load(options.policy)),
      signals_(loop_, {SIGTERM, SIGINT, SIGHUP}, [this](int signal) { on_signal(signal); }),
      trimmer_(loop_, [this] { services_.json.shrink(); }),
      chain_(loop_, log,
             {policy_, options.audit, options.recording, options.ca_files,
              curl_options(options, descriptors_)}),
      services_{.loop = loop_,
                .log = log,
                .limits = options.limits,
                .runner = chain_.first(),
                .accounts = Accounts(options.limits, descriptors_),
                .registry = SessionRegistry(options.adopts_sessions),
                .on_activity = [this] { trimmer_.notice_activity(); }},
      connections_(loop_, [this] { on_quiet(); }),
      acp_(services_, connections_),
      front_services_{services_, connections_, router_, acp_, [this] { return metrics(); }},
      drain_(services_, connections_),
      reloader_(0, [this, options, post = loop_.poster()](auto& signals) {
        post([this, reloaded = load_again(options, signals.back())] { apply(reloaded); });
      }) {
  for (const ListenAddress& address : addresses_) {
    listen(address);
  }
  announce(*std::exchange(policy_, nullptr));
  if (!options.auth.jwks_file.empty() && options.auth.audience.empty()) {
    log_.warn("without --ws-audience, a token that the issuer made for any other service is taken");
  }
  if (options.exits_on_stdin_close && !listeners_.empty()) {
    watch_stdin([this, post = loop_.poster()] { post([this] { drain_.end_now(); }); });
  }
}

Server::~Server() { connections_.clear(); }

int Server::run() {
  return_free_memory();  // what loading the files took
  loop_.run();
  block_signals();  // a late one must not change the exit status
  listeners_.clear();
  connections_.clear();
  exit_if_signalled_while_stuck(stop_signals_ > 1);
  reloader_.finish(std::chrono::seconds(1));  // it may be reading a file that never ends
  return chain_.finish() ? 0 : 1;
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
    listeners_.emplace_back(loop_, address.path, options_.socket_mode.value_or(0600), on_accept);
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
      front_services_, std::move(wire), address.is_tcp() && address.endpoint.address.is_loopback());
  if (refusal) front->turn_away(*refusal);
  connections_.add(std::move(front));
}

std::string Server::metrics() {
  const Resources& whole = services_.accounts.whole();
  return render_metrics(
      services_.metrics,
      {.open_connections = whole.sockets.used(),
       .open_sessions = whole.sessions.used(),
       .buffered_bytes = whole.memory.used(),
       .lost_audit_lines = chain_.audit_log() != nullptr ? chain_.audit_log()->lost_lines() : 0,
       .is_draining = connections_.is_draining()});
}

void Server::on_signal(int signal) {
  if (signal == SIGHUP) {
    if (AuditLog* audit_log = chain_.audit_log()) audit_log->reopen();
    return reloader_.add({chain_.policy(), authenticator_, chain_.trust().piped});
  }
  ++stop_signals_;
  if (!connections_.is_draining()) return drain_.begin(options_.drain_timeout);
  drain_.end_now();
}

void Server::apply(const Reloaded& reloaded) {
  if (reloaded.policy) {
    chain_.set_policy(reloaded.policy);
    announce(*reloaded.policy);
  }
  if (reloaded.authenticator) authenticator_ = *reloaded.authenticator;
  if (reloaded.trust) chain_.set_trust(*reloaded.trust);
  if (reloaded.tls) tls_ = reloaded.tls;
  for (const std::string& error : reloaded.errors) {
    log_.error("reload failed; {}", error);
  }
  services_.metrics.reload_failures += reloaded.errors.size();
  if (!reloaded.parts.empty()) log_.info("reloaded the {}", fmt::join(reloaded.parts, " and the "));
  trimmer_.notice_activity();
}

void Server::announce(const policy::Policy& policy) {
  services_.policy = chain_.policy();
  // Nothing is fetched in a replay, so it needs no policy.
  if (options_.recording.is_offline() && policy.definition().mode == policy::Mode::open) return;
  for (const std::string& notice : policy.notices()) {
    log_.warn("{}", notice);
  }
}

void Server::on_quiet() {
  // A balancer can safely retry a refused connection or a 503, but not a reset.
  for (Listener& listener : listeners_) {
    listener.close();
  }
  drain_.on_quiet();
}

}  // namespace exec_server
