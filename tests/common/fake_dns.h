#pragma once

#include <string>
#include <vector>

#include "tests/common/process.h"
#include "tests/common/temp_dir.h"

namespace exec_server::test {

// Decides what getaddrinfo() answers in a child process, at any time while it runs. A name that is
// not mapped does not exist, so no query leaves the machine. Literals and localhost work as usual.
class FakeDns {
 public:
  // Also releases stalled look-ups of the name.
  void map(const std::string& name, const std::vector<std::string>& addresses = {"127.0.0.1"});
  // Look-ups of the name block until it is mapped.
  void stall(const std::string& name);

  // Every name that was asked for, in order.
  std::vector<std::string> lookups() const;
  void wait_for_lookup(const std::string& name) const;

  // `options`, with the variables that put a child under this object's control.
  ProcessOptions applied_to(ProcessOptions options) const;

 private:
  TempDir names_;
};

}  // namespace exec_server::test
