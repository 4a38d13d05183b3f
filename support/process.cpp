#include "support/process.h"

#include <pwd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace exec_server {

std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

std::map<std::string, std::string> environment_variables() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals < text.size()) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

std::string home_folder() {
  const std::string home = environment_variable("HOME");
  return home.starts_with('/') ? home : account_home_folder();
}

std::string account_home_folder() {
  std::array<char, 16384> space{};
  passwd account{};
  passwd* found = nullptr;
  ::getpwuid_r(::geteuid(), &account, space.data(), space.size(), &found);
  return found != nullptr && account.pw_dir[0] == '/' ? account.pw_dir : "";
}

std::size_t raise_descriptor_limit() {
  constexpr rlim_t kPlenty = 1 << 20;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kPlenty));
  ::setrlimit(RLIMIT_NOFILE, &limit);
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

sigset_t block_signals() {
  sigset_t signals;
  sigfillset(&signals);
  // Blocking these would lose a crash's report, or make a background job's input look closed.
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTTIN}) {
    sigdelset(&signals, own);
  }
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  return before;
}

}  // namespace exec_server
