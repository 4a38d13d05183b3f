#include "tests/common/process.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include "support/process.h"

namespace exec_server::test {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot create a pipe");
    reader.reset(ends[0]);
    writer.reset(ends[1]);
  }

  UniqueFd reader;
  UniqueFd writer;
};

std::vector<std::string> child_environment(Environment variables) {
  for (const char* name : {"PATH", "LD_LIBRARY_PATH", "ASAN_OPTIONS", "ASAN_SYMBOLIZER_PATH",
                           "LSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"}) {
    const std::string value = environment_variable(name);
    if (!value.empty()) variables.emplace(name, value);
  }
  // GCC's AddressSanitizer otherwise refuses to start behind a preloaded library.
  variables["ASAN_OPTIONS"] += ":verify_asan_link_order=0";
  std::vector<std::string> lines;
  for (const auto& [name, value] : variables) {
    lines.emplace_back(name).append("=").append(value);
  }
  return lines;
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) {
    pointers.push_back(const_cast<char*>(string.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

// Between fork and exec, so it must not allocate.
bool prepare_child(const ProcessOptions& options) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int number : {SIGPIPE, SIGINT, SIGHUP}) {
    std::signal(number, SIG_DFL);
  }
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (options.hard_descriptor_limit != 0) limit.rlim_max = options.hard_descriptor_limit;
  if (options.soft_descriptor_limit != 0) limit.rlim_cur = options.soft_descriptor_limit;
  limit.rlim_cur = std::min(limit.rlim_cur, limit.rlim_max);
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         (options.working_directory.empty() || ::chdir(options.working_directory.c_str()) == 0);
}

bool is_crash(int status) {
  const std::array fatal{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
  return std::find(fatal.begin(), fatal.end(), status - 128) != fatal.end();
}

}  // namespace

Process::Process(const Arguments& command, const ProcessOptions& options)
    : errors_(::memfd_create("stderr", MFD_CLOEXEC)) {
  ::fcntl(errors_.get(), F_SETFL, O_APPEND);
  const std::vector<std::string> environment = child_environment(options.environment);
  const std::vector<char*> argv = c_strings(command);
  const std::vector<char*> envp = c_strings(environment);
  Pipe in;
  Pipe out;
  pid_ = ::fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ == 0) {
    ::dup2(in.reader.get(), STDIN_FILENO);
    ::dup2(out.writer.get(), STDOUT_FILENO);
    ::dup2(errors_.get(), STDERR_FILENO);
    if (prepare_child(options)) ::execvpe(argv[0], argv.data(), envp.data());
    write_all(STDERR_FILENO, "cannot run ");
    write_all(STDERR_FILENO, command[0]);
    ::_exit(127);
  }
  input_ = ByteStream(std::move(in.writer));
  output_ = ByteStream(std::move(out.reader));
}

Process::~Process() {
  try {
    stop();
  } catch (const TimedOut&) {
    ADD_FAILURE() << "process " << pid_ << " did not end on SIGTERM";
    signal(SIGKILL);
    exits_within(patience);
  }
  const std::string text = errors();
  if (is_crash(status_.value_or(0)) || text.find("Sanitizer") != std::string::npos ||
      text.find("runtime error:") != std::string::npos) {
    ADD_FAILURE() << "a child process crashed or a sanitizer spoke:\n" << text;
  } else if (std::uncaught_exceptions() > 0 || ::testing::Test::HasFailure()) {
    write_all(STDERR_FILENO, text);
  }
}

std::string Process::errors() const {
  std::string text(static_cast<std::size_t>(::lseek(errors_.get(), 0, SEEK_END)), '\0');
  if (::pread(errors_.get(), text.data(), text.size(), 0) < 0) text.clear();
  return text;
}

void Process::wait_for_error_text(std::string_view text, std::size_t times) {
  wait_until("\"" + std::string(text) + "\" on stderr", [&] {
    const std::string all = errors();
    std::size_t found = 0;
    for (std::size_t at = all.find(text); at != std::string::npos; at = all.find(text, at + 1)) {
      ++found;
    }
    return found >= times;
  });
}

void Process::signal(int number) {
  if (!status_) ::kill(pid_, number);
}

bool Process::exits_within(Duration limit) {
  if (status_) return true;
  const UniqueFd end(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)));
  pollfd readable{end.get(), POLLIN, 0};
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(limit).count();
  if (::poll(&readable, 1, static_cast<int>(milliseconds)) != 1) return false;
  int status = 0;
  ::waitpid(pid_, &status, 0);
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return true;
}

int Process::wait(Duration limit) {
  if (!exits_within(limit)) throw TimedOut("a process to exit; its stderr: " + errors());
  return status_.value_or(0);
}

int Process::stop() {
  signal(SIGTERM);
  // Not at once: a second signal could cut the leak check short.
  if (!exits_within(2s)) signal(SIGTERM);
  return wait();
}

std::size_t Process::resident_bytes() const {
  std::size_t total_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/" + std::to_string(pid_) + "/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<std::size_t>(::getpagesize());
}

Finished run_program(const Arguments& command, const ProcessOptions& options,
                     std::string_view input) {
  Process process(command, options);
  const std::jthread feeder([&] {
    try {
      process.input().write(input);
    } catch (const std::runtime_error&) {
      // A program may end without reading its input.
    }
    process.input().close();
  });
  std::string output = process.output().read_to_end();
  return {process.wait(), std::move(output), process.errors()};
}

}  // namespace exec_server::test
