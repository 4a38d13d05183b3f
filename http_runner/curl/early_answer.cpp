#include "http_runner/curl/early_answer.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>

namespace exec_server {
namespace {

thread_local bool prefers_answers = false;

}  // namespace

AnswersBeforeSendErrors::AnswersBeforeSendErrors() { prefers_answers = true; }
AnswersBeforeSendErrors::~AnswersBeforeSendErrors() { prefers_answers = false; }

}  // namespace exec_server

extern "C" [[gnu::visibility("default")]] ssize_t send(int fd, const void* bytes, size_t size,
                                                       int flags) {
  const ssize_t sent = ::sendto(fd, bytes, size, flags, nullptr, 0);
  if (sent >= 0 || !exec_server::prefers_answers || (errno != EPIPE && errno != ECONNRESET))
    return sent;
  const int error = errno;
  int unread = 0;
  errno = ::ioctl(fd, FIONREAD, &unread) == 0 && unread > 0 ? EAGAIN : error;
  return -1;
}
