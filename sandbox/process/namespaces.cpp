#include "sandbox/process/namespaces.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>

#include "sandbox/system_call.h"
#include "support/file.h"

namespace exec_server::client {
namespace {

void write_process_file(const std::string& process, std::string_view name, std::string_view text) {
  const std::string path = fmt::format("{}/{}", process, name);
  const std::string step = "write " + path;
  const UniqueFd file(must_be_permitted(::open(path.c_str(), O_WRONLY | O_CLOEXEC), step));
  must_be_permitted(::write(file.get(), text.data(), text.size()), step);
}

// Each id that exists in our namespace, mapped to itself.
std::string identity_map(const std::string& name) {
  std::ifstream ours("/proc/self/" + name);
  std::string map;
  for (std::uint64_t first = 0, outside = 0, count = 0; ours >> first >> outside >> count;) {
    map += fmt::format("{0} {0} {1}\n", first, count);
  }
  return map;
}

}  // namespace

pid_t fork_into(int flags) {
  if (flags == 0) return must(::fork(), "start a process");
  return must_be_permitted(
      ::syscall(SYS_clone, flags | SIGCHLD, nullptr, nullptr, nullptr, nullptr),
      "make the sandbox's namespaces");
}

void keep_ids_in(const std::string& process) {
  if (::geteuid() == 0) {
    write_process_file(process, "uid_map", identity_map("uid_map"));
    write_process_file(process, "gid_map", identity_map("gid_map"));
    return;
  }
  write_process_file(process, "setgroups", "deny");
  write_process_file(process, "uid_map", fmt::format("{0} {0} 1\n", ::geteuid()));
  write_process_file(process, "gid_map", fmt::format("{0} {0} 1\n", ::getegid()));
}

}  // namespace exec_server::client
