#include "support/process.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>

namespace exec_server {

std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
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
