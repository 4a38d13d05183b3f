#include "exec_server/server.h"

#include <fmt/ranges.h>

#include <csignal>

#include "exec_server/process_resources.h"
#include "exec_server/transport/stdio_pumps.h"
#include "support/process.h"

namespace exec_server {
namespace {

// Sockets beyond the limits that stay open long enough to be told so.
constexpr std::size_t kMaxTurnedAway = 256;

std::size_t count_loops(const ServerOptions& options, const std::vector<ListenAddress>& addresses,
                        Log& log) {
  if (options.threads == 1 || addresses.front().kind == ListenAddress::Kind::stdio) return 1;
  if (!options.recording.is_in_use()) return options.threads;
  log.info("using one thread, because a recording has one order of requests");
  return 1;
}

// A task for another loop must be copyable, and a socket is not.
void send_socket(ServerLoop& loop, AcceptedSocket accepted) {
  loop.post([held = std::make_shared<AcceptedSocket>(std::move(accepted))](ServerLoop& there) {
    contain([&] { there.serve(std::move(*held)); });
  });
}

}  // namespace

Server::Server(const ServerOptions& options, Log& log)
    : options_(options),
      log_(log),
      addresses_(listen_addresses(options)),
      loop_count_(count_loops(options, addresses_, log)),
      descriptors_(claim_descriptors(loop_count_)),
      shared_(options, log, descriptors_),
      event_loops_(loop_count_),
      post_(event_loops_.front().poster()),
      signals_(event_loops_.front(), {SIGTERM, SIGINT, SIGHUP, SIGUSR1},
               [this](int signal) { on_signal(signal); }),
      desk_(event_loops_.front(), [this] { spread_grant(); }),
      drain_(event_loops_.front(), shared_, loops_),
      reloader_(0, [this, options, post = post_](auto& signals) {
        post([this, reloaded = load_again(options, signals.back())] { take_reloaded(reloaded); });
      }) {
  const Reloaded loaded = load_first(options);
  policy_ = loaded.policy;
  shared_.person = &desk_;
  operator_socket_.emplace(event_loops_.front(), desk_, options.operator_socket,
                           options.policy.only_client);
  while (loops_.size() < loop_count_) {
    add_loop(loaded);
  }
  give_loops_own_heaps(loop_count_);
  for (const ListenAddress& address : addresses_) {
    listen(address);
  }
  announce(*loaded.policy);
  warn_of_unusable_keys(loaded);
  if (!options.auth.jwks_file.empty() && options.auth.audience.empty()) {
    log_.warn("without --ws-audience, a token that the issuer made for any other service is taken");
  }
  if (options.exits_on_stdin_close && !listeners_.empty()) {
    watch_stdin([this, post = post_] { post([this] { drain_.end_now(); }); });
  }
  log_.flush();  // or the warnings could land in the output of the command that `run` starts
}

void Server::add_loop(const Reloaded& loaded) {
  const std::size_t index = loops_.size();
  // Large reads may then hold an eighth of the memory at worst.
  const std::size_t large_readers =
      std::min<std::size_t>(options_.limits.max_memory / (8 * kMiB), 128 * loop_count_);
  if (options_.asks_for_http2 && options_.asks_for_http1)
    throw ConfigError("give either --http2 or --http1.1");
  CurlOptions curl{.offers_http2 = options_.asks_for_http2,
                   .max_large_readers = large_readers / loop_count_,
                   .max_sockets = descriptors_ / loop_count_};
  curl.max_lookups = std::max<std::size_t>(curl.max_lookups / loop_count_, 32);
  ServerLoop::Hooks hooks{.on_quiet = [this, index](bool is_quiet) {
    post_([this, index, is_quiet] { on_quiet(index, is_quiet); });
  }};
  if (index > 0)
    hooks.to_acp_loop = [&first = loops_.front()](AcceptedSocket socket) {
      send_socket(first, std::move(socket));
    };
  loops_.emplace_back(event_loops_[index], shared_, loaded, curl, std::move(hooks));
}

int Server::run() {
  return_free_memory();  // what loading the files took
  for (std::size_t index = 1; index < loop_count_; ++index) {
    const auto start = [&] {
      threads_.push_back(start_thread([&loop = event_loops_[index]] { loop.run(); }));
    };
    if (const auto error = contain(start))
      throw ConfigError("cannot start a thread for --threads: " + error->message);
  }
  event_loops_.front().run();
  block_signals();  // a late one must not change the exit status
  listeners_.clear();
  stop_threads();
  exit_if_signalled_while_stuck(stop_signals_ > 1);
  reloader_.finish(std::chrono::seconds(1));  // it may be reading a file that never ends
  for (ServerLoop& loop : loops_) {
    loop.disconnect();
  }
  // A second signal says that there is no time.
  for (ServerLoop& loop : loops_) {
    if (stop_signals_ < 2) loop.wait_for_secrets(drain_.deadline());
  }
  print_grants();
  const bool is_audited = !shared_.audit_log || shared_.audit_log->finish();
  const bool went_well = is_audited && (is_confirmed_ || !options_.recording.needs_confirmation);
  // Only the first loop can have a recording.
  return loops_.front().finish(went_well) && is_audited ? 0 : 1;
}

void Server::stop_threads() {
  for (std::size_t index = 0; index < threads_.size(); ++index) {
    loops_[index + 1].post(&ServerLoop::stop);
    threads_[index].join();
  }
  threads_.clear();
}

void Server::listen(ListenAddress address) {
  if (address.kind == ListenAddress::Kind::stdio) return loops_.front().serve_stdio();
  const auto on_accept = [this, address](UniqueFd socket, bool is_last_resort) {
    contain([&] { accept(address, std::move(socket), is_last_resort); });
  };
  EventLoop& loop = event_loops_.front();
  if (address.is_tcp()) {
    address.endpoint.port = listeners_.emplace_back(loop, address.endpoint, on_accept).port();
  } else {
    listeners_.emplace_back(loop, address.path, options_.socket_mode.value_or(0600), on_accept);
  }
  urls_.push_back(address.to_string());
}

void Server::accept(const ListenAddress& address, UniqueFd socket, bool is_last_resort) {
  Resources& whole = shared_.accounts.whole();
  std::optional<Failure> refusal =
      is_last_resort ? out_of_descriptors() : shared_.accounts.why_no_socket(whole);
  if (whole.sockets.used() >= whole.sockets.limit() + kMaxTurnedAway) return;
  AcceptedSocket accepted{std::move(socket), std::make_unique<SocketClaim>(whole, nullptr),
                          address.kind == ListenAddress::Kind::wss,
                          address.is_tcp() && address.endpoint.address.is_loopback(),
                          std::move(refusal)};
  const std::size_t index = next_loop_++ % loop_count_;
  if (index == 0) return loops_.front().serve(std::move(accepted));
  send_socket(loops_[index], std::move(accepted));
}

void Server::on_signal(int signal) {
  if (signal == SIGUSR1) {
    is_confirmed_ = true;
    return;
  }
  if (signal == SIGHUP) {
    if (shared_.audit_log) shared_.audit_log->reopen();
    if (const auto error = contain([this] { reloader_.add(loops_.front().in_force()); }))
      report({.errors = {error->message}});
    return;
  }
  ++stop_signals_;
  drain_.has_begun() ? drain_.end_now() : drain_.begin();
}

void Server::take_reloaded(Reloaded reloaded) {
  const auto add_grants = [&] { reloaded.policy = reloaded.policy->with(desk_.grants()); };
  if (const auto error =
          reloaded.policy && !desk_.grants().empty() ? contain(add_grants) : std::nullopt)
    reloaded.errors.push_back("the grants are lost: " + error->message);
  if (reloaded.policy) policy_ = reloaded.policy;
  apply(std::make_shared<const Reloaded>(std::move(reloaded)), 0);
}

void Server::spread_grant() {
  const auto add = [this] { policy_ = policy_->with({&desk_.grants().back(), 1}); };
  if (const auto error = contain(add)) return log_.error("cannot grant: {}", error->message);
  // By the way of a reload, so that the two keep their order on every loop. Those who asked have
  // been posted their answer, and hear that first.
  post_([this] {
    apply(std::make_shared<const Reloaded>(Reloaded{.policy = policy_, .is_grant = true}), 0);
  });
}

void Server::print_grants() const {
  std::string text;
  for (const Grant& grant : desk_.grants()) {
    text += grant.lifts.empty()
                ? "\n"
                : fmt::format("\n# It is still asked about until you narrow {}.\n",
                              printable(fmt::to_string(fmt::join(grant.asked_by, " and "))));
    text += grant.block + '\n';
  }
  if (text.empty()) return;
  text.insert(0, "# These were granted. To keep them, add them to a policy file.\n");
  if (options_.log_format == LogFormat::json) return log_.warn_about("grants", text);
  log_.flush();
  write_all(STDERR_FILENO, text);
}

void Server::apply(const std::shared_ptr<const Reloaded>& reloaded, std::size_t index) {
  loops_[index].apply(*reloaded);
  if (index + 1 == loop_count_) return report(*reloaded);
  loops_[index + 1].post([this, reloaded, index](ServerLoop&) { apply(reloaded, index + 1); });
}

void Server::report(const Reloaded& reloaded) {
  if (reloaded.policy && !reloaded.is_grant) announce(*reloaded.policy);
  warn_of_unusable_keys(reloaded);
  shared_.metrics.reload_failures += reloaded.errors.size();
  for (const std::string& error : reloaded.errors) {
    log_.error("reload failed; {}", error);
  }
  if (!reloaded.parts.empty()) log_.info("reloaded the {}", fmt::join(reloaded.parts, " and the "));
}

void Server::announce(const policy::Policy& policy) {
  // Nothing is fetched in a replay, so it needs no policy.
  const bool is_open = policy.definition().mode == policy::Mode::open;
  if (options_.recording.is_offline() && is_open) return;
  for (const std::string& notice : policy.notices()) {
    log_.warn_about(is_open ? "no_policy" : "", notice);
  }
}

void Server::warn_of_unusable_keys(const Reloaded& loaded) {
  if (!loaded.authenticator || loaded.authenticator->key_faults().empty()) return;
  log_.warn("--ws-jwks-file {}: passing over what cannot be used: {}", options_.auth.jwks_file,
            loaded.authenticator->key_faults());
}

void Server::on_quiet(std::size_t index, bool is_quiet) {
  if (!drain_.note_quiet(index, is_quiet)) return;
  // A balancer can safely retry a refused connection or a 503, but not a reset.
  for (Listener& listener : listeners_) {
    listener.close();
  }
  drain_.leave(shared_.accounts.whole().sockets.used() == 0);
}

}  // namespace exec_server
