#pragma once

#include <atomic>

#include "tests/common/process.h"
#include "tests/common/temp_dir.h"

namespace exec_server::test {

// Moves time ahead for the processes that it was applied to. Real time goes on as well.
class FakeClock {
 public:
  FakeClock();
  FakeClock(const FakeClock&) = delete;
  ~FakeClock();

  void advance(Duration time) { *lead_ += time.count(); }
  ProcessOptions applied_to(ProcessOptions options = {}) const;

 private:
  TempDir folder_;
  std::atomic<std::int64_t>* lead_;
};

}  // namespace exec_server::test
