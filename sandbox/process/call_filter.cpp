#include "sandbox/process/call_filter.h"

#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>

#include "sandbox/system_call.h"

namespace exec_server::client {

void filter_system_calls() {
  const std::unique_ptr<void, decltype(&seccomp_release)> owner(seccomp_init(SCMP_ACT_ALLOW),
                                                                seccomp_release);
  void* filter = owner.get();
  const auto check = [](int result) {
    errno = -result;
    must(result, "filter system calls");
  };
  // We have every capability in our user namespace, so set-uid programs may keep working for root.
  check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0));
  // Older kernels would slow every filtered process down, against speculation.
  seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
  // A call of any other architecture kills its thread.
  if (seccomp_arch_native() == SCMP_ARCH_X86_64) check(seccomp_arch_add(filter, SCMP_ARCH_X86));
  if (seccomp_arch_native() == SCMP_ARCH_AARCH64) check(seccomp_arch_add(filter, SCMP_ARCH_ARM));

  const auto refuse = [&](int call, unsigned argument, std::uint32_t value, std::uint32_t error) {
    // The kernel ignores the upper half of these arguments.
    const scmp_arg_cmp test{argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
    check(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), call, 1, &test));
  };
  refuse(SCMP_SYS(socket), 0, AF_VSOCK, EAFNOSUPPORT);
  refuse(SCMP_SYS(ioctl), 1, TIOCSTI, EPERM);
  refuse(SCMP_SYS(ioctl), 1, TIOCLINUX, EPERM);
  // io_uring makes sockets where no filter sees it. Programs cope with a kernel that lacks these.
  for (const int call :
       {SCMP_SYS(add_key), SCMP_SYS(keyctl), SCMP_SYS(request_key), SCMP_SYS(io_uring_setup)}) {
    check(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(ENOSYS), call, 0, nullptr));
  }
  check(seccomp_load(filter));
}

}  // namespace exec_server::client
