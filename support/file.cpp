#include "support/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

#include "support/text.h"
#include "support/units.h"

namespace exec_server {

Result<std::string> read_file(const std::string& path, std::size_t max_size) {
  const auto failure = [&](const std::string& cause) {
    return Error{fmt::format("cannot read {}: {}", path, cause)};
  };
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return failure(describe_errno(errno));
  std::string content;
  // The spare room lets simdjson read a large file in place.
  if (struct stat status{}; ::fstat(file.get(), &status) == 0 && status.st_size > 0) {
    content.reserve(std::min(static_cast<std::size_t>(status.st_size), max_size) + 64);
  }
  std::string piece(64 * kKiB, '\0');
  while (content.size() <= max_size) {
    const ssize_t count = ::read(file.get(), piece.data(), piece.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) return failure(describe_errno(errno));
    if (count > 0) content.append(piece, 0, static_cast<std::size_t>(count));
  }
  return failure("it is larger than " + format_size(max_size));
}

Result<std::string> read_token_file(const std::string& path) {
  const auto content = read_file(path, 64 * kKiB);
  if (!content) return content.error();
  const std::string_view token = trim(without_byte_order_mark(*content));
  if (token.empty()) return Error{path + " must not be empty"};
  if (token.find('\0') != std::string_view::npos) {
    return Error{path + " holds NUL bytes; save it as UTF-8 text"};
  }
  return std::string(token);
}

int write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      // An inherited descriptor may have been made non-blocking by whoever shares it.
      pollfd writable{fd, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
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

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

}  // namespace exec_server
