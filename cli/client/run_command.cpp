#include "cli/client/run_command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/random.h>
#include <sys/wait.h>

#include "cli/client/run_options.h"
#include "cli/client/target_flags.h"
#include "door/certificate_authority.h"
#include "door/proxy_route.h"
#include "door/tool_environment.h"
#include "sandbox/files/system_files.h"
#include "sandbox/process/job_control.h"
#include "sandbox/process/signal_set.h"
#include "sandbox/report/run_report.h"
#include "sandbox/system_call.h"
#include "support/boundary.h"
#include "support/log.h"
#include "support/process.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr std::string_view kLocalhostHint =
    "But localhost is the sandbox's own: to reach a port of the host's, add --port localhost:N";
constexpr std::size_t kMaxRunConnections = 10'000;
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
std::string random_credentials() {
  std::string password(16, '\0');
  must(::getrandom(password.data(), password.size(), 0), "make a password");
  return "run:" + to_hex(password);
}

void add_ports_from(const JsonValue* list, std::set<std::uint16_t>& ports) {
  if (list == nullptr) return;
  for (const JsonValue& item : *list) {
    const std::uint64_t port = item.as_unsigned().value_or(0);
    if (port > 0 && port <= UINT16_MAX) ports.insert(static_cast<std::uint16_t>(port));
  }
}

// One command's life, from the server's start to its stop.
class SandboxedRun {
 public:
  SandboxedRun(RunOptions& options, PrivateServerFacts& facts, Sandbox& sandbox)
      : options_(options),
        facts_(facts),
        sandbox_(sandbox),
        lacks_localhost_ports_(!options.has_no_isolation &&
                               options.ports.caught_on_loopback.empty() &&
                               options.ports.forwarded.empty()),
        credentials_(options.has_no_isolation ? random_credentials() : ""),
        proxy_(authority_, credentials_),
        server_(options.server),
        session_(loop_, server_.target()),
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
    const auto write_error = report_.write_policy(facts_.is_private_name);
    if (write_error) print_error("run", write_error->message);
    if (status_ != 0 && !options_.learn_path.empty() && lacks_localhost_ports_) {
      print_error("run", fmt::format("--learn let requests through. {}", kLocalhostHint));
    }
    if (const std::string text = report_.denials(server_.is_private()); !text.empty()) {
      print_error("run", text);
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
    }
    const std::string proxy_url = open_door();
    const RunFolder& folder = folder_.emplace();
    write_trust_files(folder.path(), authority_);
    if (!options_.learn_path.empty()) report_.learn_into(options_.learn_path);

    std::vector<std::string>& secret_files = facts_.files.secrets;
    secret_files.push_back(options_.server.remote.token_file);
    for (const int descriptor : inherited_descriptors_of(secret_files)) {
      sandbox_.withhold(descriptor);
    }
    const bool is_isolated = !options_.has_no_isolation;
    sandbox_.prepare(folder.path(), is_isolated ? covers(folder) : std::vector<FileCover>(),
                     command_variables(proxy_url, folder.path(), facts_.placeholders, secret_files,
                                       is_isolated));
    job_.emplace(loop_, sandbox_, [this](int status) {
      status_ = status;
      if (status == 0) server_.signal(SIGUSR1);  // for --record-confirm
      settle_deadline_ = Clock::now() + kSettleTimeout;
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
                    .on_event = [this](const DoorEvent& event) { report_.add(event); },
                    .logs_refusals = false});
    if (!options_.has_no_isolation) {
      gateway_.emplace(loop_, sandbox_, door, authority_, options_.ports,
                       [this](const std::string& host, std::uint16_t port) {
                         report_.add_missed_port(host, port);
                       });
    }
    UniqueFd socket =
        gateway_ ? gateway_->listen_inside() : listen_on({.address = {.bytes = {127, 0, 0, 1}}});
    const std::string address = local_endpoint(socket.get()).to_string();
    door.listen(std::move(socket), proxy_);
    return "http://" + credentials_ + (credentials_.empty() ? "" : "@") + address;
  }

  std::vector<FileCover> covers(const RunFolder& folder) {
    GuardedFiles& files = facts_.files;
    files.hidden = options_.hidden_paths;
    files.kept.push_back(options_.learn_path);
    if (const std::string& socket = server_.target().socket_path; !socket.empty()) {
      files.hidden.push_back(socket);
    }
    for (const std::string& path : secrets_in_shared_folders(files.secrets)) {
      print_error(
          "run",
          fmt::format("if {} is replaced while the command runs, the command can read the new "
                      "file. To prevent that, keep it in a folder that holds only secrets",
                      path));
    }
    std::vector<FileCover> all = system_file_covers(folder);
    for (FileCover& cover : covers_for(files, folder)) {
      all.push_back(std::move(cover));
    }
    return all;
  }

  // A command may answer on a published port and exit at once, as after an OAuth login.
  void stop_once_settled() {
    if (gateway_ && !gateway_->has_settled()) {
      if (Clock::now() < settle_deadline_) return settle_.start(kSettleInterval);
      has_cut_output_ = true;
      print_error("run", fmt::format("a forwarded or published connection was reset: its peer had "
                                     "not read the command's last bytes after {}",
                                     format_duration(kSettleTimeout)));
    }
    door_.reset();
    gateway_.reset();
    session_.close([this] { loop_.stop(); });
  }

  RunOptions& options_;
  PrivateServerFacts& facts_;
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
  std::optional<SandboxGateway> gateway_;
  std::optional<Door> door_;
  std::optional<JobControl> job_;
  Timer settle_;
  TimePoint settle_deadline_;
  std::optional<exec_server::Error> failure_;
  bool has_cut_output_ = false;
  bool has_connected_ = false;
  int status_ = 0;
};

int run_to_the_end(RunOptions& options, PrivateServerFacts& facts) {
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

int run_in_sandbox(std::vector<std::string> arguments, const InspectServerFlags& inspect) {
  RunOptions options;
  if (const auto status = options.parse(std::move(arguments))) return *status;
  reserve_standard_descriptors();
  try {
    auto facts = options.server.remote.url.empty()
                     ? inspect(options.server.arguments, !options.learn_path.empty())
                     : PrivateServerFacts();
    return facts ? end_like_the_command(run_to_the_end(options, *facts)) : kRunFailureStatus;
  } catch (const std::exception& error) {
    print_error("run", error.what());
    return kRunFailureStatus;
  }
}

}  // namespace exec_server::client
