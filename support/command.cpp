#include "support/command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "support/file.h"
#include "support/text.h"

namespace exec_server {
namespace {

// A helper that the command leaves running may keep the pipe open, so its exit is polled for.
constexpr int kExitPollMs = 5;

constexpr int kNotFound = 127;  // as a shell has it

void close_other_descriptors(long limit) {
  constexpr long kCloseRange = 436;  // Linux 5.9; older headers lack the name
  if (::syscall(kCloseRange, STDERR_FILENO + 1, ~0U, 0) == 0) return;
  for (int fd = STDERR_FILENO + 1; fd < limit; ++fd) {
    ::close(fd);
  }
}

// After fork() in a process with threads, so it allocates nothing.
[[noreturn]] void become_command(char* const* arguments, char* const* variables, const char* folder,
                                 int output, long descriptor_limit) {
  ::setsid();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(output, STDOUT_FILENO);
  const int null = ::open("/dev/null", O_RDWR);
  ::dup2(null, STDIN_FILENO);
  ::dup2(null, STDERR_FILENO);
  close_other_descriptors(descriptor_limit);
  for (int number = 1; number < NSIG; ++number) {
    std::signal(number, SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  if (*folder == '\0' || ::chdir(folder) == 0) ::execvpe(arguments[0], arguments, variables);
  ::_exit(errno == ENOENT ? kNotFound : kNotFound - 1);
}

std::string describe_command_end(int status) {
  if (!WIFEXITED(status)) return fmt::format("was ended by signal {}", WTERMSIG(status));
  const int code = WEXITSTATUS(status);
  if (code == kNotFound) return "was not found (status 127)";
  if (code == kNotFound - 1) return "could not be run (status 126)";
  return fmt::format("exited with status {}", code);
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// A process that leads a group of its own. The group is killed unless the process has exited.
class CommandProcess {
 public:
  CommandProcess() = default;
  CommandProcess(const CommandProcess&) = delete;
  CommandProcess& operator=(const CommandProcess&) = delete;
  ~CommandProcess() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);  // it may not have made its group yet
    ::kill(-pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  // Returns 0 or an errno.
  int start(Command command, int output) {
    const std::vector<char*> arguments = pointers_to(command.words);
    const std::vector<char*> variables =
        command.environment ? pointers_to(*command.environment) : std::vector<char*>();
    const long descriptor_limit = ::sysconf(_SC_OPEN_MAX);
    const pid_t pid = ::fork();
    if (pid < 0) return errno;
    if (pid == 0) {
      become_command(arguments.data(), command.environment ? variables.data() : environ,
                     command.folder.c_str(), output, descriptor_limit);
    }
    pid_ = pid;
    return 0;
  }

  // As from waitpid(), once it has ended. If our parent left SIGCHLD ignored, that reads as 0.
  std::optional<int> status() {
    int status = 0;
    if (::waitpid(pid_, &status, WNOHANG) == 0) return std::nullopt;
    pid_ = 0;
    return status;
  }

 private:
  pid_t pid_ = 0;
};

// Takes what the pipe holds, and closes it at its end.
void drain_command_output(UniqueFd& pipe, std::string& output, std::size_t max_size) {
  std::array<char, 64 * kKiB> piece{};
  while (pipe && output.size() <= max_size) {
    const ssize_t count = ::read(pipe.get(), piece.data(), piece.size());
    if (count < 0) return;
    if (count == 0) pipe.reset();
    output.append(piece.data(), static_cast<std::size_t>(count));
  }
}

}  // namespace

Result<std::string> Command::output(int stop_fd) const {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return Error{"cannot start: " + describe_errno(errno)};
  UniqueFd pipe(ends[0]);
  ::fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
  CommandProcess process;
  if (const int error = process.start(*this, UniqueFd(ends[1]).get())) {
    return Error{"cannot start: " + describe_errno(error)};
  }

  std::string text;
  for (const TimePoint deadline = Clock::now() + timeout; Clock::now() < deadline;) {
    std::array<pollfd, 2> watched{{{stop_fd, POLLIN, 0}, {pipe.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), pipe ? kExitPollMs : 1);
    if (watched[0].revents != 0) return Error{"was stopped"};
    const std::optional<int> status = process.status();
    drain_command_output(pipe, text, max_output);
    if (text.size() > max_output) {
      return Error{"printed more than the limit of " + format_size(max_output)};
    }
    if (!status) continue;
    if (*status == 0) return text;
    return Error{describe_command_end(*status)};
  }
  return Error{"did not end within its `timeout` of " + format_duration(timeout)};
}

}  // namespace exec_server
