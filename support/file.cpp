#include "support/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

// They come along when a token is copied from a web page, and no editor shows them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kInvisibleSpaces = {
    {{"\u00A0", "no-break space (U+00A0)"},
     {"\u202F", "no-break space (U+202F)"},
     {"\u200B", "zero-width space (U+200B)"}}};

// An inherited descriptor may have been made non-blocking by whoever shares it.
void wait_until_ready(int fd, short events) {
  pollfd wanted{fd, events, 0};
  ::poll(&wanted, 1, -1);
}

}  // namespace

Result<std::string, int> read_all(int fd, std::size_t max_size) {
  std::string content;
  // The spare room lets simdjson read a large file in place.
  if (struct stat status{}; ::fstat(fd, &status) == 0 && status.st_size > 0) {
    content.reserve(std::min(static_cast<std::size_t>(status.st_size), max_size) + 64);
  }
  std::string piece(64 * kKiB, '\0');
  while (content.size() <= max_size) {
    const ssize_t count = ::read(fd, piece.data(), piece.size());
    if (count == 0) return content;
    if (count > 0) {
      content.append(piece, 0, static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      wait_until_ready(fd, POLLIN);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return EFBIG;
}

Result<std::string> read_file(const std::string& path, std::size_t max_size) {
  return read_opened(UniqueFd(::open(path.c_str(), O_RDONLY | O_CLOEXEC)), path, max_size);
}

Result<std::string> read_opened(const UniqueFd& file, const std::string& path,
                                std::size_t max_size) {
  const auto failure = [&](int error) {
    return Error{fmt::format(
        "cannot read {}: {}", path,
        error == EFBIG ? "it is larger than " + format_size(max_size) : describe_errno(error))};
  };
  if (!file) return failure(errno);
  auto content = read_all(file.get(), max_size);
  if (!content) return failure(content.error());
  return std::move(*content);
}

bool is_read_once(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

Result<std::string> token_in(std::string_view text, std::string_view holder) {
  const auto failure = [&](std::string_view cause) {
    return Error{fmt::format("{} {}", holder, cause)};
  };
  const std::string_view token = trim(without_byte_order_mark(text));
  if (token.empty()) return failure("must not be empty");
  if (token.find('\0') != std::string_view::npos) {
    return failure("holds NUL bytes; save it as UTF-8 text");
  }
  for (const auto& [space, name] : kInvisibleSpaces) {
    if (token.ends_with(space)) return failure(fmt::format("ends in a {}; remove it", name));
    if (token.starts_with(space)) return failure(fmt::format("begins with a {}; remove it", name));
  }
  return std::string(token);
}

Result<std::string> read_token_file(const std::string& path) {
  const auto content = read_file(path, 64 * kKiB);
  return content ? token_in(*content, path) : content;
}

int write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      wait_until_ready(fd, POLLOUT);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace exec_server
