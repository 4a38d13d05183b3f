#include "sandbox/system_call.h"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <cerrno>

#include "support/file.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

bool has_kernel_setting(const std::string& name, std::string_view value) {
  const auto text = read_file("/proc/sys/kernel/" + name, kKiB);
  return text && trim(*text) == value;
}

std::string_view cause_and_cure(int error, const NamespaceBars& bars) {
  if (error == ENOSPC || error == EUSERS) {
    return "The limit on namespaces is zero or used up. As root, raise it:\n"
           "sysctl -w user.max_user_namespaces=10000";
  }
  if (error == EOPNOTSUPP) {
    return "The kernel lacks the veth driver. As root, load it: modprobe veth";
  }
  if (error != EPERM && error != EACCES) {
    return "The kernel must offer user, mount, process and network namespaces.";
  }
  if (bars.is_in_container) {
    return "The container forbids namespaces or a fresh /proc. Start it with\n"
           "--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
           "--security-opt systempaths=unconfined";
  }
  if (bars.is_apparmor_restricting) {
    return "AppArmor lets only programs with a profile use user namespaces. As root, add ours:\n"
           "cp /usr/share/exec-server/exec-server.apparmor /etc/apparmor.d/exec-server && "
           "apparmor_parser -r /etc/apparmor.d/exec-server";
  }
  if (bars.is_switched_off) {
    return "User namespaces are switched off. As root, switch them on:\n"
           "sysctl -w kernel.unprivileged_userns_clone=1";
  }
  return "A chroot, a security module or a /proc with hidden parts forbids it. Start `run` outside "
         "of that.";
}

}  // namespace

int must(long result, std::string_view step) {
  if (result >= 0) return static_cast<int>(result);
  throw ConfigError(fmt::format("cannot {}: {}", step, describe_errno(errno)));
}

int must_be_permitted(long result, std::string_view step) {
  if (result >= 0) return static_cast<int>(result);
  const int error = errno;
  throw ConfigError(fmt::format("cannot {}: {}\n{}", step, describe_errno(error),
                                explain_namespace_refusal(error, NamespaceBars::read())));
}

NamespaceBars NamespaceBars::read() {
  const bool is_root = ::geteuid() == 0;
  NamespaceBars bars{
      .is_apparmor_restricting =
          !is_root && has_kernel_setting("apparmor_restrict_unprivileged_userns", "1"),
      .is_switched_off = !is_root && has_kernel_setting("unprivileged_userns_clone", "0"),
  };
  // Not every container has a mark, and not only containers filter system calls.
  bars.is_in_container = ::access("/.dockerenv", F_OK) == 0 ||
                         ::access("/run/.containerenv", F_OK) == 0 ||
                         (::prctl(PR_GET_SECCOMP) > 0 && !bars.is_apparmor_restricting);
  return bars;
}

std::string explain_namespace_refusal(int error, const NamespaceBars& bars) {
  return fmt::format(
      "{}\nOr pass --no-isolation, which only sets proxy variables and confines nothing.",
      cause_and_cure(error, bars));
}

}  // namespace exec_server::client
