// Moves a process's monotonic clock ahead. A unit test links this and sets the lead itself; a
// server has it preloaded, and shares the lead with a FakeClock through the file FAKE_CLOCK_FILE.

#include "clock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>

namespace {

constexpr std::int64_t kSecond = 1'000'000'000;
constexpr long kLongestNap = 2'000'000;

using exec_server::test::clock_lead;
std::atomic<std::int64_t> own_lead = 0;

[[gnu::constructor]] void map_lead() {
  const char* path = std::getenv("FAKE_CLOCK_FILE");
  if (path == nullptr) return;
  const int file = ::open(path, O_RDONLY | O_CLOEXEC);
  clock_lead = static_cast<decltype(clock_lead)>(
      ::mmap(nullptr, sizeof own_lead, PROT_READ, MAP_SHARED, file, 0));
  ::close(file);
}

timespec shifted(const timespec& time, std::int64_t direction) {
  const std::int64_t total = time.tv_sec * kSecond + time.tv_nsec + direction * clock_lead->load();
  return {total / kSecond, total % kSecond};
}

}  // namespace

std::atomic<std::int64_t>* exec_server::test::clock_lead = &own_lead;

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  // Newer releases of libcurl age their connections by the raw clock.
  if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW) *time = shifted(*time, 1);
  return result;
}

// The kernel does not know of a jump, so the loop has to wake up and look.
extern "C" int timerfd_settime(int fd, int flags, const itimerspec* wanted,
                               itimerspec* old) noexcept {
  itimerspec timer = *wanted;
  if (timer.it_value.tv_sec > 0 || timer.it_value.tv_nsec > kLongestNap)
    timer.it_value = {0, kLongestNap};
  return static_cast<int>(::syscall(SYS_timerfd_settime, fd, flags, &timer, old));
}

extern "C" int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                      clockid_t clock, const timespec* deadline) {
  const auto real = reinterpret_cast<decltype(&pthread_cond_clockwait)>(
      ::dlsym(RTLD_NEXT, "pthread_cond_clockwait"));
  const timespec true_deadline = shifted(*deadline, -1);
  return real(condition, mutex, clock, &true_deadline);
}
