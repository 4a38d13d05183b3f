#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/buffer.h"
#include "support/file.h"

namespace exec_server {

// Appends lines to a file or pipe, and keeps what it could not write for another try. It may
// block, so it is not for the loop's thread.
class AuditFile {
 public:
  explicit AuditFile(std::string path) : path_(std::move(path)) {}

  // On failure, a file that was open stays in use.
  std::optional<Error> open();

  void add(std::string_view line);
  // Writes as much as it can. A pipe that is full for the moment is no error.
  std::optional<Error> write();
  std::string_view unwritten() const { return lines_.view().substr(written_); }
  std::uint64_t unwritten_lines() const {
    return static_cast<std::uint64_t>(std::count(unwritten().begin(), unwritten().end(), '\n'));
  }
  bool is_regular() const { return is_regular_; }

 private:
  std::string path_;
  UniqueFd fd_;
  bool is_regular_ = false;
  bool is_shared_ = false;
  bool ends_mid_line_ = false;
  Buffer lines_;
  std::size_t written_ = 0;
};

}  // namespace exec_server
