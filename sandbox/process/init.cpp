#include "sandbox/process/init.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "sandbox/files/beneath.h"
#include "sandbox/files/mounts.h"
#include "sandbox/network/links.h"
#include "sandbox/process/call_filter.h"
#include "sandbox/process/namespaces.h"
#include "sandbox/process/signal_set.h"
#include "sandbox/system_call.h"
#include "support/boundary.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

constexpr int kMissingFileRetryMs = 20;

bool take_pending(const sigset_t& signals) {
  const timespec no_wait{};
  return ::sigtimedwait(&signals, nullptr, &no_wait) > 0;
}

bool has_pending_stop() {
  sigset_t pending;
  ::sigpending(&pending);
  return sigismember(&pending, SIGTSTP) == 1 || sigismember(&pending, SIGTTIN) == 1 ||
         sigismember(&pending, SIGTTOU) == 1;
}

void withhold_descriptor(int descriptor) {
  ::close(descriptor);
  // The lowest free number is this one, since `run` keeps the standard ones occupied.
  if (descriptor <= STDERR_FILENO) must(::open("/dev/null", O_RDWR), "open /dev/null");
}

// We are their subreaper, so each death makes that process's children ours.
void end_descendants() {
  do {
    std::ifstream children("/proc/thread-self/children");
    if (!children) return;
    for (pid_t child = 0; children >> child;) {
      ::kill(child, SIGKILL);
    }
  } while (::wait(nullptr) > 0);
}

class SandboxInit {
 public:
  explicit SandboxInit(InitSettings settings)
      : settings_(std::move(settings)), callers_child_action_(std::signal(SIGCHLD, SIG_DFL)) {}

  // Returns when the command has ended or `run` has gone.
  void serve() {
    try {
      const sigset_t child_signal = signal_set({SIGCHLD});
      const UniqueFd children(must(::signalfd(-1, &child_signal, SFD_CLOEXEC), "watch processes"));
      while (take_turn(children.get())) {
      }
    } catch (const std::exception& error) {
      settings_.requests.send({.kind = Kind::failed, .text = error.what()});
      // Closing on unread requests would reset the channel, and lose the reason.
      while (command_ == 0 && settings_.requests.receive()) {
      }
    }
  }

  void clean_up() {
    // In a process namespace, our own end does this.
    if (!settings_.is_isolated) end_descendants();
    // `run` removes the folder, unless it was killed.
    pollfd channel{settings_.requests.descriptor(), 0, 0};
    if (folder_.empty() || ::poll(&channel, 1, 0) == 0) return;
    if (mounts_) mounts_->release_folder();
    std::error_code ignored;
    std::filesystem::remove_all(path_of(above_folder_) / std::filesystem::path(folder_).filename(),
                                ignored);
  }

 private:
  using Kind = ControlMessage::Kind;

  bool take_turn(int children) {
    std::array<pollfd, 3> watched{{{settings_.requests.descriptor(), POLLIN, 0},
                                   {children, POLLIN, 0},
                                   {mounts_ ? mounts_->changes() : -1, POLLPRI, 0}}};
    ::poll(watched.data(), watched.size(), lacks_a_file_ ? kMissingFileRetryMs : -1);
    if (mounts_ && (watched[2].revents != 0 || lacks_a_file_)) lacks_a_file_ = !mounts_->restore();
    if (watched[1].revents != 0) reap();
    if (watched[0].revents != 0 && !has_command_ended_) {
      const auto request = settings_.requests.receive();
      if (!request) return false;
      obey(*request);
    }
    return !has_command_ended_;
  }

  void obey(const ControlMessage& request) {
    const std::string& text = request.text;
    const std::size_t end = text.find('\0');
    switch (request.kind) {
      case Kind::set_variable: {
        const std::size_t equals = text.find('=');
        ::setenv(text.substr(0, equals).c_str(), text.substr(equals + 1).c_str(), 1);
        return;
      }
      case Kind::unset_variable:
        ::unsetenv(text.c_str());
        return;
      case Kind::own_folder:
        folder_ = text;
        above_folder_.reset(::open((folder_ + "/..").c_str(), O_PATH | O_CLOEXEC));
        return;
      case Kind::cover:
        covers_.push_back({.target = text.substr(0, end), .source = text.substr(end + 1)});
        return;
      case Kind::view_entry:
        view_.push_back({static_cast<ViewEntry::Kind>(request.number), text.substr(0, end),
                         text.substr(end + 1)});
        return;
      case Kind::cover_socket:
        errno = mounts_ ? mounts_->cover_socket(text) : 0;
        must(errno == 0 ? 0 : -1, "cover the socket " + printable(text));
        return;
      case Kind::withhold:
        return withhold_descriptor(request.number);
      case Kind::make_network:
        links_.emplace();
        return;
      case Kind::signal:
        return pass_on(request.number, request.detail != 0);
      case Kind::inside_socket:
        return send_socket(NetworkSide::inside, request);
      case Kind::gateway_socket:
        return send_socket(NetworkSide::gateway, request);
      case Kind::ask_of_ports:
        return settings_.requests.send({.number = links_ && links_->catches_all_ports() ? 1 : 0});
      case Kind::prepare:
        if (settings_.is_isolated) mounts_.emplace(folder_, view_, std::move(covers_));
        return settings_.requests.send({});
      case Kind::start:
        start_command();
        return settings_.requests.send({});
      case Kind::catch_up:
        reap();
        return settings_.requests.send({});
      default:
        return;
    }
  }

  void send_socket(NetworkSide side, const ControlMessage& request) {
    if (!links_) throw ConfigError("the sandbox has no network");
    auto socket = links_->make_socket(side, request.number, request.detail);
    settings_.requests.send(socket ? ControlMessage{.descriptor = std::move(*socket)}
                                   : ControlMessage{.number = socket.error()});
  }

  void start_command() {
    auto [go, wait_for_go] = ControlChannel::make_pair();
    while (take_pending(signals_for_the_command())) {
    }
    // In a user namespace below ours, even root cannot undo the mounts, change the network, or
    // read our memory.
    const bool is_confined = !view_.empty();
    const pid_t child = fork_into((settings_.is_isolated ? CLONE_NEWUSER | CLONE_NEWNS : 0) |
                                  (is_confined ? CLONE_NEWIPC : 0));
    if (child == 0) {
      go.close();
      const auto error = contain([&, &channel = wait_for_go] {
        if (is_confined) filter_system_calls();
        channel.send({.text = settings_.is_isolated ? std::filesystem::read_symlink(
                                                          path_of(outer_processes_) + "/self")
                                                    : ""});
      });
      if (error) wait_for_go.send({.kind = Kind::failed, .text = error->message});
      if (!error && wait_for_go.receive()) execute_command();
      ::_exit(1);
    }
    wait_for_go.close();
    const auto ready = go.receive();
    if (!ready || ready->kind == Kind::failed)
      throw ConfigError(ready ? ready->text : "the command was killed");
    if (settings_.is_isolated) keep_ids_in(path_of(outer_processes_) + '/' + ready->text);
    ::prctl(PR_SET_DUMPABLE, 0);
    command_ = child;
    go.send({});
  }

  [[noreturn]] void execute_command() {
    std::vector<char*> words;
    words.reserve(settings_.command.size() + 1);
    for (std::string& word : settings_.command) {
      words.push_back(word.data());
    }
    words.push_back(nullptr);
    if (settings_.takes_terminal && ::setpgid(0, 0) == 0) ::tcsetpgrp(STDIN_FILENO, ::getpid());
    std::signal(SIGCHLD, callers_child_action_);
    ::sigprocmask(SIG_SETMASK, &settings_.callers_mask, nullptr);
    ::execvp(words[0], words.data());
    const int error = errno;
    write_all(STDERR_FILENO, fmt::format("exec-server run: cannot run {}: {}\n",
                                         printable(words[0]), describe_errno(error)));
    ::_exit(error == ENOENT ? 127 : 126);
  }

  // We share a process group with `run` and the command. So a signal that has reached us too was
  // sent to the group, and the command has it already.
  void pass_on(int signal, bool is_from_terminal) {
    bool was_for_group = take_pending(signal_set({signal})) || is_from_terminal;
    // SIGCONT and the stop signals discard one another while they are pending.
    if (signal == SIGCONT) was_for_group = was_for_group ? !has_passed_a_stop_ : has_pending_stop();
    if (was_for_group && ::getpgid(command_) == ::getpgrp()) return;
    ::kill(command_, signal);
    if (signal == SIGCONT || signal == SIGTSTP) has_passed_a_stop_ = signal == SIGTSTP;
  }

  void reap() {
    take_pending(signal_set({SIGCHLD}));
    int status = 0;
    for (pid_t child; (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
      if (child != command_) continue;
      settings_.events.send({.kind = Kind::command_changed, .number = status});
      has_command_ended_ = WIFEXITED(status) || WIFSIGNALED(status);
    }
  }

  InitSettings settings_;
  sighandler_t callers_child_action_;
  std::string folder_;
  UniqueFd above_folder_;  // which a confined view lacks
  // Ours is read-only inside a sandbox of root's.
  UniqueFd outer_processes_{::open("/proc", O_PATH | O_CLOEXEC)};
  std::vector<ViewEntry> view_;
  std::vector<FileCover> covers_;
  std::optional<SandboxLinks> links_;
  std::optional<SandboxMounts> mounts_;
  pid_t command_ = 0;
  bool has_command_ended_ = false;
  bool has_passed_a_stop_ = false;
  bool lacks_a_file_ = false;
};

}  // namespace

void become_init(InitSettings settings) {
  // Under our own name, `pkill exec-server` would look like a signal to the whole group.
  ::prctl(PR_SET_NAME, "sandbox-init");
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  // If `run` is killed while the job is stopped, we must wake to see its channel close.
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);
  SandboxInit init(std::move(settings));
  init.serve();
  init.clean_up();
  ::_exit(0);
}

}  // namespace exec_server::client
