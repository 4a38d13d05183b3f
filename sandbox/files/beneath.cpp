#include "sandbox/files/beneath.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>

#include "sandbox/system_call.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

constexpr std::string_view kAsideMark = ".changed-";

}  // namespace

UniqueFd open_without_links(const std::filesystem::path& path) {
  // The portable build's headers are older than this call.
  constexpr long kOpenAt2 = 437;
  constexpr std::uint64_t kResolveNoSymlinks = 4;
  const std::array<std::uint64_t, 3> how{O_PATH | O_CLOEXEC, 0, kResolveNoSymlinks};
  return UniqueFd(static_cast<int>(::syscall(kOpenAt2, AT_FDCWD, path.c_str(), &how, sizeof how)));
}

std::string path_of(const UniqueFd& descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor.get());
}

std::string set_aside(const UniqueFd& folder, const std::string& name) {
  constexpr std::size_t kLongestStem = 200;
  for (std::size_t number = 1;; ++number) {
    std::string aside = fmt::format("{}{}{}", name.substr(0, kLongestStem), kAsideMark, number);
    struct stat status {};
    if (::fstatat(folder.get(), aside.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) continue;
    must(::renameat(folder.get(), name.c_str(), folder.get(), aside.c_str()),
         "move " + printable(name) + " aside");
    return aside;
  }
}

bool was_set_aside(const std::filesystem::path& path) {
  return path.filename().native().find(kAsideMark) != std::string::npos;
}

UniqueFd make_folders(const std::string& root, const std::filesystem::path& path) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  const std::string step = "make the folder " + printable(path.native());
  UniqueFd folder(must(::open(root.c_str(), kFlags), step));
  for (const std::filesystem::path& name : path.relative_path()) {
    int next = ::openat(folder.get(), name.c_str(), kFlags);
    if (next < 0) {
      if (errno == ENOTDIR) set_aside(folder, name);
      // Another run may be making it too.
      if (::mkdirat(folder.get(), name.c_str(), 0755) != 0 && errno != EEXIST) must(-1, step);
      next = must(::openat(folder.get(), name.c_str(), kFlags), step);
    }
    folder.reset(next);
  }
  return folder;
}

}  // namespace exec_server::client
