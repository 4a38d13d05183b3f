#include "tests/common/fake_clock.h"

#include <fcntl.h>
#include <sys/mman.h>

namespace exec_server::test {

FakeClock::FakeClock() {
  folder_.write("lead", std::string(sizeof *lead_, '\0'));
  const UniqueFd file(::open(folder_.path("lead").c_str(), O_RDWR | O_CLOEXEC));
  lead_ = static_cast<decltype(lead_)>(
      ::mmap(nullptr, sizeof *lead_, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
}

FakeClock::~FakeClock() { ::munmap(lead_, sizeof *lead_); }

ProcessOptions FakeClock::applied_to(ProcessOptions options) const {
  options.environment["LD_PRELOAD"] += ":" FAKE_CLOCK_LIBRARY;
  options.environment.emplace("FAKE_CLOCK_FILE", folder_.path("lead"));
  return options;
}

}  // namespace exec_server::test
