#include "http_runner/curl/interposed.h"

#include <dlfcn.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdint>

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

// From 1.67 on, nghttp2 counts the frames that were on their way for a cancelled stream as abuse,
// and after 1,000 it closes the connection under all the other streams (nghttp2#2597).
extern "C" [[gnu::visibility("default")]] int nghttp2_option_new(void** option) {
  static const auto create =
      reinterpret_cast<int (*)(void**)>(::dlsym(RTLD_NEXT, "nghttp2_option_new"));
  static const auto set_limit = reinterpret_cast<void (*)(void*, std::uint64_t, std::uint64_t)>(
      ::dlsym(RTLD_NEXT, "nghttp2_option_set_glitch_rate_limit"));
  constexpr std::uint64_t kFramesPerSecond = 1'000'000;
  const int error = create(option);
  if (error == 0 && set_limit != nullptr) set_limit(*option, kFramesPerSecond, kFramesPerSecond);
  return error;
}
