#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/wait.h>
#include <termios.h>

#include "cli/client/commands.h"
#include "cli/client/run_wiring.h"
#include "cli/client/target_flags.h"
#include "door/cassette_control.h"
#include "door/certificate_authority.h"
#include "door/proxy_route.h"
#include "door/tool_environment.h"
#include "exec_server/operator/address.h"
#include "http_runner/inspect/mcp/request_reader.h"
#include "sandbox/process/job_control.h"
#include "sandbox/process/signal_set.h"
#include "sandbox/report/run_report.h"
#include "sandbox/system_call.h"
#include "sandbox/view/host_sockets.h"
#include "support/boundary.h"
#include "support/log.h"
#include "support/process.h"
#include "support/random.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr std::string_view kLocalhostHint =
    "But localhost is the sandbox's own: to reach a port of the host's, add --port localhost:N";
constexpr std::size_t kMaxRunConnections = 10'000;
constexpr auto kSocketSearchInterval = std::chrono::seconds(1);
constexpr auto kSettleTimeout = std::chrono::seconds(5);
constexpr auto kSettleInterval = std::chrono::milliseconds(2);

// A closed standard descriptor would be taken by the first socket. The command finds it closed.
void reserve_standard_descriptors() {
  while (true) {
    UniqueFd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
    if (!null || null.get() > STDERR_FILENO) return;
    null.release();
  }
}

// Without isolation the door is on the host's loopback, where other users could borrow it.
std::string random_password() { return to_hex(random_bytes(16)); }

void add_ports_from(const JsonValue* list, std::set<std::uint16_t>& ports) {
  if (list == nullptr) return;
  for (const JsonValue& item : *list) {
    const std::uint64_t port = item.as_unsigned().value_or(0);
    if (port > 0 && port <= UINT16_MAX) ports.insert(static_cast<std::uint16_t>(port));
  }
}

// A line of ours would garble a program that draws on the whole screen.
bool is_terminal_taken_over() {
  termios settings{};
  return ::tcgetattr(STDERR_FILENO, &settings) == 0 && (settings.c_lflag & ICANON) == 0;
}

void print_all(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) {
    print_error("run", note);
  }
}

// One command's life, from the server's start to its stop.
class SandboxedRun {
 public:
  SandboxedRun(RunOptions& options, RunFacts& facts, Sandbox& sandbox)
      : options_(options),
        facts_(facts),
        sandbox_(sandbox),
        lacks_localhost_ports_(!options.has_no_isolation &&
                               options.ports.caught_on_loopback.empty() &&
                               options.ports.forwarded.empty()),
        credentials_(options.has_no_isolation ? "run:" + random_password() : ""),
        proxy_(authority_, credentials_),
        server_(options.server),
        session_(loop_, server_.target()),
        socket_search_(loop_, [this] { cover_sockets(false); }),
        settle_(loop_, [this] { stop_once_settled(); }) {}

  // Returns a status as from waitpid().
  int run() {
    session_.connect([this](const std::optional<Error>& error) {
      if (std::exchange(has_connected_, true)) return;
      if (error) return fail({error->what()});
      session_.ask("http/ports", "{}", [this](const JsonValue* result) {
        if (const auto failure = contain([&] { start(result); })) fail(*failure);
      });
    });
    loop_.run();
    if (failure_) throw ConfigError(failure_->message);

    const int server_status = server_.stop();
    // With any other status the server has said why.
    if (server_status > 128) {
      print_error("run", fmt::format("the server was killed by signal {}", server_status - 128));
    }
    const auto write_error = contain(
        [this] { print_all(report_.write_policy(facts_.is_private_name, facts_.files.places)); });
    if (write_error) print_error("run", write_error->message);
    if (facts_.files.is_confined && WIFEXITED(status_) && status_ != 0) {
      print_error("run", describe_confinement(facts_.files.project, withheld_variables_));
    }
    if (status_ != 0 && !options_.learn_path.empty() && lacks_localhost_ports_) {
      print_error("run", fmt::format("--learn let requests through. {}", kLocalhostHint));
    }
    if (const std::string text = report_.denials(server_.is_private()); !text.empty()) {
      print_error("run", text);
    }
    if (!changes_.empty()) {
      std::ranges::move(surroundings_->save_lost_logs(), std::back_inserter(changes_));
      print_error("run", fmt::format("guarded files changed while the command ran:\n{}",
                                     fmt::join(changes_, "\n")));
      return W_EXITCODE(kRunFailureStatus, 0);
    }
    const bool is_our_failure =
        status_ == 0 && (server_status != 0 || write_error || has_cut_output_);
    return is_our_failure ? W_EXITCODE(kRunFailureStatus, 0) : status_;
  }

 private:
  void fail(const exec_server::Error& failure) {
    failure_ = failure;
    loop_.stop();
  }

  // `named_ports` is null for a server that does not tell.
  void start(const JsonValue* named_ports) {
    if (named_ports != nullptr) {
      const JsonValue* any_port = named_ports->find("anyLoopbackPort");
      if (any_port != nullptr && any_port->is_true() && lacks_localhost_ports_) {
        print_error("run",
                    fmt::format("the policy allows every port of localhost. {}", kLocalhostHint));
      }
      add_ports_from(named_ports->find("ports"), options_.ports.caught);
      add_ports_from(named_ports->find("loopbackPorts"), options_.ports.caught_on_loopback);
      if (lacks_localhost_ports_ &&
          options_.ports.caught_on_loopback == std::set<std::uint16_t>{80, 443}) {
        print_error("run",
                    "the policy allows the host's localhost only at ports 80 and 443. For another, "
                    "name it, as in --allow localhost:3000");
      }
    }
    const std::string proxy_url = open_door();
    const RunFolder& folder = folder_.emplace();
    if (!options_.learn_path.empty()) report_.learn_into(options_.learn_path);

    prepare(folder, proxy_url);
    job_.emplace(loop_, sandbox_, [this](int status) {
      status_ = status;
      socket_search_.cancel();
      ended_at_ = Clock::now();
      stop_once_settled();
    });
    sandbox_.start();
  }

  // Returns the proxy's URL.
  std::string open_door() {
    Door& door = door_.emplace(
        loop_, session_, log_,
        DoorOptions{.name = "sandbox",
                    .max_connections = kMaxRunConnections,
                    .limit_name = "its connection limit of",
                    .on_event = [this](const DoorEvent& event) { note(event); },
                    .kept_json_size = options_.learn_path.empty() ? 0 : mcp::kMaxMessageSize,
                    .logs_refusals = false,
                    .logs_misses = !server_.is_private(),
                    .hangs_up = true,
                    .lists_requests = !options_.cassette_folder.empty()});
    door.lingering().set_recording(facts_.records);
    if (!options_.has_no_isolation) {
      gateway_.emplace(loop_, sandbox_, door, authority_, options_.ports,
                       [this](const std::string& host, std::uint16_t port) {
                         report_.add_missed_port(host, port);
                       });
    }
    if (!options_.cassette_folder.empty())
      control_.emplace(loop_, session_, door, listen_for_command(), random_password());
    UniqueFd socket = listen_for_command();
    const std::string address = local_endpoint(socket.get()).to_string();
    door.listen(std::move(socket), proxy_);
    return "http://" + credentials_ + (credentials_.empty() ? "" : "@") + address;
  }

  void note(const DoorEvent& event) {
    // A person may grant the tunnel that this tool has asked for.
    if (event.method == "CONNECT" && trust_) {
      if (const auto failure = contain([this] { trust_->restore_public_roots(); }))
        log_.warn("{}", failure->message);
    }
    // Many tools hide the reason for a refusal, and the list at the end may be hours away.
    const std::string news = report_.add(event);
    if (!news.empty() && !is_terminal_taken_over()) log_.warn("{}", news);
  }

  UniqueFd listen_for_command() {
    return gateway_ ? gateway_->listen_inside() : listen_on({.address = {.bytes = {127, 0, 0, 1}}});
  }

  void prepare(const RunFolder& folder, const std::string& proxy_url) {
    FilePlan& plan = facts_.files;
    for (const int descriptor : inherited_descriptors_of(plan.guarded.secrets)) {
      sandbox_.withhold(descriptor);
    }
    const TrustFiles& trust = trust_.emplace(folder.path(), facts_.tunnels);
    trust.write(authority_);
    VariableChanges variables = command_variables(proxy_url, trust, facts_.placeholders,
                                                  plan.guarded.secrets, !options_.has_no_isolation);
    variables["EXEC_SERVER_CONTROL"] = control_ ? std::optional(control_->url()) : std::nullopt;
    if (options_.has_no_isolation) return sandbox_.prepare(folder.path(), {}, {}, variables);
    if (plan.is_confined) withheld_variables_ = withhold_credentials(plan.grants.env, variables);
    plan.guarded.hidden.push_back(server_.target().socket_path);
    if (!plan.is_confined) {
      const std::set<std::string> sockets = listed_sockets();
      std::ranges::move(operator_files_among({sockets.begin(), sockets.end()}),
                        std::back_inserter(plan.guarded.hidden));
    }
    const Surroundings& surroundings = surroundings_.emplace(plan, folder, variables);
    print_all(surroundings.notes());
    sandbox_.prepare(folder.path(), surroundings.view(), surroundings.covers(), variables);
    if (plan.is_confined) cover_sockets(true);
  }

  void cover_sockets(bool is_first) {
    sandbox_.cover_sockets(surroundings_->sockets_to_cover(is_first));
    socket_search_.start(kSocketSearchInterval);
  }

  // A command may answer on a published port and exit at once, as after an OAuth login.
  void stop_once_settled() {
    if (door_->lingering().is_worth_waiting(ended_at_)) return settle_.start(kSettleInterval);
    if (gateway_ && !gateway_->has_settled()) {
      if (Clock::now() < ended_at_ + kSettleTimeout) return settle_.start(kSettleInterval);
      has_cut_output_ = true;
      print_error("run", fmt::format("a forwarded or published connection was reset: its peer had "
                                     "not read the command's last bytes after {}",
                                     format_duration(kSettleTimeout)));
    }
    control_.reset();
    door_.reset();
    gateway_.reset();
    sandbox_.end();
    if (surroundings_) changes_ = surroundings_->undo_changes();
    if (status_ == 0 && changes_.empty()) server_.signal(SIGUSR1);  // for --record-confirm
    session_.close([this] { loop_.stop(); });
  }

  RunOptions& options_;
  RunFacts& facts_;
  Sandbox& sandbox_;
  EventLoop loop_;
  Log log_{LogLevel::warn};
  RunReport report_;
  bool lacks_localhost_ports_;
  std::string credentials_;
  CertificateAuthority authority_;
  ProxyRoute proxy_;
  ChosenServer server_;
  ClientSession session_;
  std::optional<RunFolder> folder_;
  std::optional<TrustFiles> trust_;
  std::optional<SandboxGateway> gateway_;
  std::optional<Door> door_;
  std::optional<CassetteControl> control_;
  std::optional<JobControl> job_;
  std::optional<Surroundings> surroundings_;
  std::vector<std::string> withheld_variables_;
  std::vector<std::string> changes_;  // to guarded files
  Timer socket_search_;
  Timer settle_;
  TimePoint ended_at_;  // of the command
  std::optional<exec_server::Error> failure_;
  bool has_cut_output_ = false;
  bool has_connected_ = false;
  int status_ = 0;
};

int run_to_the_end(RunOptions& options, RunFacts& facts) {
  Sandbox sandbox(options.command, !options.has_no_isolation);
  // From here on, nothing that we change about ourselves reaches the command.
  std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  // Our threads inherit this. One that heard the signal would stop us before the command.
  const sigset_t background_input = signal_set({SIGTTIN});
  ::pthread_sigmask(SIG_BLOCK, &background_input, nullptr);
  return SandboxedRun(options, facts, sandbox).run();
}

}  // namespace

int run_run_command(std::vector<std::string> arguments) {
  RunOptions options;
  if (const auto status = options.parse(std::move(arguments))) return *status;
  reserve_standard_descriptors();
  try {
    auto facts = gather_run_facts(options);
    return facts ? end_like_the_command(run_to_the_end(options, *facts)) : kRunFailureStatus;
  } catch (const std::exception& error) {
    print_error("run", error.what());
    return kRunFailureStatus;
  }
}

}  // namespace exec_server::client
