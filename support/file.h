#pragma once

#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>

#include "support/result.h"

namespace exec_server {

// Owns a file descriptor.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~UniqueFd() { reset(); }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1) {
    if (fd_ >= 0) ::close(fd_);
    fd_ = fd;
  }

 private:
  int fd_ = -1;
};

// These block, so they are for start-up and for threads other than the loop's.

// The error is an errno: EFBIG for more than `max_size` bytes.
Result<std::string, int> read_all(int fd, std::size_t max_size);
// The error names the path and the cause.
Result<std::string> read_file(const std::string& path, std::size_t max_size);
// The same for what opening `path` has just given. If that is empty, errno says why.
Result<std::string> read_opened(const UniqueFd& file, const std::string& path,
                                std::size_t max_size);

// Whether `path` is a pipe, a terminal or the like: a second reading would not give what the first
// did.
bool is_read_once(const std::string& path);

// A token or key as people save one: without byte order mark or surrounding white space.
// An empty one is an error, in which `holder` says where it came from.
Result<std::string> token_in(std::string_view text, std::string_view holder);
Result<std::string> read_token_file(const std::string& path);

// Returns 0, or the errno that stopped it.
int write_all(int fd, std::string_view bytes);

}  // namespace exec_server
