#include "client/session/server_process.h"

#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr auto kStartTimeout = std::chrono::seconds(30);
constexpr auto kStopTimeout = std::chrono::seconds(60);
constexpr std::size_t kMaxOutput = 64 * kKiB;
// With this much of a socket's path spent, the rest still fits in its 107 bytes.
constexpr std::size_t kMaxTemporaryRoot = 64;

[[noreturn]] void cannot_start(const std::string& cause) {
  throw Error(ErrorKind::unavailable, "cannot start a private server: " + cause, false);
}

// The child gets `channel` as stdin and stdout, and none of our host's signal settings.
pid_t spawn_with_channel(std::vector<std::string> words, int channel, bool is_detached) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (is_detached ? POSIX_SPAWN_SETSID : 0)));

  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) cannot_start(fmt::format("cannot run {}: {}", words[0], describe_errno(error)));
  return pid;
}

}  // namespace

ServerProcess::~ServerProcess() {
  stop();
  remove_folder();
}

void ServerProcess::start(const PrivateServerOptions& options, bool is_detached) {
  std::vector<std::string> words{options.program, "--exit-on-stdin-close"};
  words.insert(words.end(), options.arguments.begin(), options.arguments.end());
  const auto is_listen = [](const std::string& word) {
    return word == "--listen" || word.starts_with("--listen=");
  };
  if (std::none_of(words.begin(), words.end(), is_listen)) {
    words.push_back("--listen=unix://" + make_folder() + "/socket");
  }

  // Unlike closing a pipe, shutting a socket down works while a forked child has a copy.
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    cannot_start(describe_errno(errno));
  }
  channel_.reset(ends[0]);
  pid_ = spawn_with_channel(std::move(words), UniqueFd(ends[1]).get(), is_detached);

  const TimePoint deadline = Clock::now() + kStartTimeout;
  while (output_.find('\n') == std::string::npos) {
    if (read_output(deadline)) continue;
    if (Clock::now() < deadline) {
      cannot_start(fmt::format("{} exited with status {}; its stderr has the reason",
                               options.program, stop()));
    }
    ::kill(pid_, SIGKILL);
    cannot_start("it printed no URL within " + format_duration(kStartTimeout));
  }
  url_ = output_.substr(0, output_.find('\n'));
}

int ServerProcess::stop() {
  if (pid_ == 0) return status_;
  ::shutdown(channel_.get(), SHUT_WR);
  const TimePoint deadline = Clock::now() + kStopTimeout;
  while (read_output(deadline)) {
  }
  if (Clock::now() >= deadline) ::kill(pid_, SIGKILL);
  int status = 0;
  pid_t reaped = 0;
  do {
    reaped = ::waitpid(pid_, &status, 0);
  } while (reaped < 0 && errno == EINTR);
  // A host that ignores SIGCHLD has given up on statuses, and that must not pass for success.
  if (reaped > 0) status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  pid_ = 0;
  channel_.reset();
  remove_folder();
  return status_;
}

// False at the deadline, and once the server has gone.
bool ServerProcess::read_output(TimePoint deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  if (left.count() <= 0) return false;
  pollfd readable{channel_.get(), POLLIN, 0};
  if (::poll(&readable, 1, static_cast<int>(left.count())) <= 0) return true;
  std::array<char, 512> piece{};
  const ssize_t count = ::read(channel_.get(), piece.data(), piece.size());
  if (count > 0 && output_.size() < kMaxOutput) {
    output_.append(piece.data(), static_cast<std::size_t>(count));
  }
  return count > 0 || (count < 0 && errno == EINTR);
}

void ServerProcess::signal(int signal) const {
  if (pid_ != 0) ::kill(pid_, signal);
}

// Only this user can enter it.
const std::string& ServerProcess::make_folder() {
  std::string root = environment_variable("TMPDIR");
  if (!root.starts_with('/') || root.size() > kMaxTemporaryRoot) root = "/tmp";
  std::string path = root + "/exec-server-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) {
    cannot_start(fmt::format("cannot make a folder in {}: {}", root, describe_errno(errno)));
  }
  return folder_ = std::move(path);
}

void ServerProcess::remove_folder() {
  if (folder_.empty()) return;
  ::unlink((folder_ + "/socket").c_str());
  ::rmdir(std::exchange(folder_, {}).c_str());
}

}  // namespace exec_server::client
