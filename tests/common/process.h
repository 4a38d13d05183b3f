#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/common/byte_stream.h"

namespace exec_server::test {

using Arguments = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

struct ProcessOptions {
  // Besides these, a child sees only PATH, LD_LIBRARY_PATH and the sanitizers' settings.
  Environment environment;
  std::string working_directory;
  // RLIMIT_NOFILE, where not 0.
  std::size_t soft_descriptor_limit = 0;
  std::size_t hard_descriptor_limit = 0;
};

// A child process. The test fails if it crashes or a sanitizer reports anything.
class Process {
 public:
  // The first word is a path, or a name to look up in PATH.
  explicit Process(const Arguments& command, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  ByteStream& input() { return input_; }
  ByteStream& output() { return output_; }

  // All of stderr so far.
  std::string errors() const;
  void wait_for_error_text(std::string_view text, std::size_t times = 1);

  void signal(int number);
  bool exits_within(Duration limit);
  // The exit status as a shell gives it: 128 and the number, if a signal ended the process.
  int wait(Duration limit = patience);
  // SIGTERM, again if that starts a drain, and then wait().
  int stop();

  std::size_t resident_bytes() const;

 private:
  pid_t pid_ = -1;
  ByteStream input_;
  ByteStream output_;
  UniqueFd errors_;
  std::optional<int> status_;
};

struct Finished {
  int status = 0;
  std::string output;
  std::string errors;
};

// Runs a program to its end.
Finished run_program(const Arguments& command, const ProcessOptions& options = {},
                     std::string_view input = {});

}  // namespace exec_server::test
