#include "sandbox/network/netlink.h"

#include <sys/socket.h>

#include <cerrno>

namespace exec_server::client {

int ask_kernel(int socket, const std::string& requests) {
  struct {
    nlmsghdr head;
    nlmsgerr outcome;
  } reply{};
  // The kernel has answered by the time that send() returns.
  if (::send(socket, requests.data(), requests.size(), 0) < 0 ||
      ::recv(socket, &reply, sizeof reply, MSG_DONTWAIT) < 0)
    return errno;
  return -reply.outcome.error;
}

}  // namespace exec_server::client
