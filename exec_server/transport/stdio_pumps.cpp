#include "exec_server/transport/stdio_pumps.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr int kNowhere = -1;

// Until `from` ends or `to` takes no more.
void copy_bytes(int from, int to) {
  std::string piece(64 * kKiB, '\0');
  while (true) {
    // With no events asked for, `to` reports only that its reader has gone.
    std::array<pollfd, 2> ends{{{from, POLLIN, 0}, {to, 0, 0}}};
    if (::poll(ends.data(), ends.size(), -1) < 0) continue;
    if (ends[1].revents != 0) return;
    const ssize_t count = ::read(from, piece.data(), piece.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (count <= 0) return;
    const std::string_view bytes(piece.data(), static_cast<std::size_t>(count));
    if (to != kNowhere && write_all(to, bytes) != 0) return;
  }
}

UniqueFd start_pump(void (*pump)(int socket)) {
  std::array<int, 2> pair{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) {
    throw ConfigError("cannot create a socket pair: " + describe_errno(errno));
  }
  start_thread([pump, socket = UniqueFd(pair[1])] { pump(socket.get()); }).detach();
  return UniqueFd(pair[0]);
}

}  // namespace

UniqueFd pump_stdin() {
  return start_pump([](int socket) { copy_bytes(STDIN_FILENO, socket); });
}

UniqueFd pump_stdout() {
  return start_pump([](int socket) { copy_bytes(socket, STDOUT_FILENO); });
}

void watch_stdin(std::function<void()> on_end) {
  start_thread([on_end = std::move(on_end)] {
    copy_bytes(STDIN_FILENO, kNowhere);
    on_end();
  }).detach();
}

}  // namespace exec_server
