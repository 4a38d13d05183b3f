// The protocol of sd_notify(3) is one datagram, which is not worth loading libsystemd for.

#include "exec_server/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

#include "support/file.h"
#include "support/process.h"

namespace exec_server {

int notify_ready() {
  std::string path = environment_variable("NOTIFY_SOCKET");
  if (path.empty()) return 0;
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() > sizeof address.sun_path) return ENAMETOOLONG;
  if (path.front() == '@') path.front() = '\0';  // an abstract address
  path.copy(address.sun_path, path.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());

  constexpr std::string_view kReady = "READY=1";
  const UniqueFd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const bool is_sent = socket && ::sendto(socket.get(), kReady.data(), kReady.size(), 0,
                                          reinterpret_cast<const sockaddr*>(&address), size) >= 0;
  return is_sent ? 0 : errno;
}

}  // namespace exec_server
