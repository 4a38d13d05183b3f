#include "http_runner/curl/early_answers.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>

namespace exec_server {
namespace {

// TLS reads nothing while it has something to write, so waiting for a read needs an end.
constexpr int kMaxFailedWrites = 1000;

thread_local SocketPoller* acting_poller = nullptr;

bool may_yet_read_answer(int fd) {
  SocketPoller::Use* use = acting_poller->use_of(fd);
  int unread = 0;
  if (use == nullptr || ::ioctl(fd, FIONREAD, &unread) != 0 || unread == 0) return false;
  if (std::exchange(use->unread, unread) != unread) use->failed_writes = 0;
  return use->is_reader_paused || ++use->failed_writes <= kMaxFailedWrites;
}

}  // namespace

AnswersBeforeSendErrors::AnswersBeforeSendErrors(SocketPoller& poller) { acting_poller = &poller; }
AnswersBeforeSendErrors::~AnswersBeforeSendErrors() { acting_poller = nullptr; }

}  // namespace exec_server

extern "C" [[gnu::visibility("default")]] ssize_t send(int fd, const void* bytes, size_t size,
                                                       int flags) {
  const ssize_t sent = ::sendto(fd, bytes, size, flags, nullptr, 0);
  if (sent >= 0 || exec_server::acting_poller == nullptr || (errno != EPIPE && errno != ECONNRESET))
    return sent;
  const int error = errno;
  errno = exec_server::may_yet_read_answer(fd) ? EAGAIN : error;
  return -1;
}
