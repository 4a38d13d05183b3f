// Makes the kernel seem to lack nftables.

#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

extern "C" int socket(int domain, int type, int protocol) noexcept {
  if (domain != AF_NETLINK || protocol != NETLINK_NETFILTER)
    return static_cast<int>(::syscall(SYS_socket, domain, type, protocol));
  errno = EPROTONOSUPPORT;
  return -1;
}
