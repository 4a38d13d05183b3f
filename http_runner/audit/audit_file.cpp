#include "http_runner/audit/audit_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "support/text.h"

namespace exec_server {
namespace {

constexpr int kPipeWaitMs = 100;

bool lacks_final_newline(const std::string& path, off_t size) {
  const UniqueFd reader(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  char last = '\n';
  return size > 0 && reader && ::pread(reader.get(), &last, 1, size - 1) == 1 && last != '\n';
}

}  // namespace

std::optional<Error> AuditFile::open() {
  // Non-blocking, so that a pipe that nobody reads cannot hold up start-up or exit.
  UniqueFd fd(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600));
  // Such a stream cannot be opened again if another user owns it, or if it is a socket.
  if (!fd && (errno == EACCES || errno == ENXIO) &&
      (path_ == "/dev/stdout" || path_ == "/dev/stderr"))
    fd.reset(::fcntl(path_ == "/dev/stdout" ? STDOUT_FILENO : STDERR_FILENO, F_DUPFD_CLOEXEC, 3));
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0) {
    const std::string cause = errno == ENXIO ? "nothing is reading it" : describe_errno(errno);
    return Error{fmt::format("cannot open the audit log {}: {}", path_, cause)};
  }
  fd_ = std::move(fd);
  is_shared_ = (::fcntl(fd_.get(), F_GETFL) & O_NONBLOCK) == 0;
  is_regular_ = S_ISREG(status.st_mode);
  if (is_regular_) {
    // A crash or a full disk may have torn a line. The next must not be glued to it, and a line
    // that was torn here is written again from its start.
    ends_mid_line_ = lacks_final_newline(path_, status.st_size);
    written_ = lines_.view().substr(0, written_).rfind('\n') + 1;
  }
  return std::nullopt;
}

void AuditFile::add(std::string_view line) {
  if (unwritten().empty()) lines_.drop_front(std::exchange(written_, 0));
  lines_.append(line);
}

std::optional<Error> AuditFile::write() {
  while (!unwritten().empty()) {
    const std::string_view bytes = ends_mid_line_ ? "\n" : unwritten();
    // A stream that we share may block, but not on so few bytes once it has room.
    if (pollfd room{fd_.get(), POLLOUT, 0}; is_shared_ && ::poll(&room, 1, kPipeWaitMs) == 0) break;
    const ssize_t count =
        ::write(fd_.get(), bytes.data(),
                is_shared_ ? std::min<std::size_t>(bytes.size(), PIPE_BUF) : bytes.size());
    if (count > 0) {
      if (!std::exchange(ends_mid_line_, false)) written_ += static_cast<std::size_t>(count);
    } else if (errno == EAGAIN) {
      pollfd writable{fd_.get(), POLLOUT, 0};
      ::poll(&writable, 1, kPipeWaitMs);
      break;
    } else if (errno != EINTR) {
      return Error{fmt::format("cannot write the audit log {}: {}", path_, describe_errno(errno))};
    }
  }
  return std::nullopt;
}

}  // namespace exec_server
