#include "exec_server/process_resources.h"

#include <malloc.h>
#include <sched.h>

#include <algorithm>

#include "support/boundary.h"
#include "support/file.h"
#include "support/process.h"

namespace exec_server {

std::size_t claim_descriptors(std::size_t loops) {
  const std::size_t own = 24 + 8 * loops;
  const std::size_t limit = raise_descriptor_limit();
  const std::size_t rest = limit - std::min(own, limit / 2);
  return rest - rest / 25;  // libcurl takes two for each of its pools
}

std::size_t usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0
             ? static_cast<std::size_t>(CPU_COUNT(&cores))
             : 1;
}

void give_loops_own_heaps([[maybe_unused]] std::size_t loops) {
#ifdef __GLIBC__
  if (loops > 1) ::mallopt(M_ARENA_MAX, static_cast<int>(2 * loops + 2));
#endif
}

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

}  // namespace exec_server
