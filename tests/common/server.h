#pragma once

#include <string>
#include <vector>

#include "tests/common/fake_dns.h"
#include "tests/common/process.h"

namespace exec_server::test {

// The binary under test: this build's, or the one that EXEC_SERVER_BINARY names.
std::string server_binary();

// Runs the binary to its end, for commands and for flags that must stop start-up.
Finished run_exec_server(const Arguments& arguments, const ProcessOptions& options = {},
                         std::string_view input = {});

// The real binary, listening. It resolves names through dns() alone.
class Server : private FakeDns, public Process {
 public:
  // Waits for a line of stdout for each listener; stdio has none. A command that prints its URL,
  // such as `bridge`, can be started this way too.
  explicit Server(const Arguments& arguments = {}, const ProcessOptions& options = {});

  const std::string& url(std::size_t listener = 0) const { return urls_.at(listener); }
  FakeDns& dns() { return *this; }

 private:
  std::vector<std::string> urls_;
};

}  // namespace exec_server::test
