#include "sandbox/files/mounts.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "sandbox/files/beneath.h"
#include "sandbox/files/run_folder.h"
#include "sandbox/system_call.h"
#include "sandbox/view/enter.h"
#include "support/paths.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

int bind_mount(const std::string& source, const std::string& target, unsigned long flags = 0) {
  return ::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | flags, nullptr);
}

bool is_present(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

bool is_laid(const FileCover& cover) {
  std::error_code ignored;
  struct statvfs status {};
  return fs::equivalent(cover.source, cover.target, ignored) &&
         ::statvfs(cover.target.c_str(), &status) == 0 && (status.f_flag & ST_RDONLY) != 0;
}

// Returns -1 and sets errno on failure.
int lay(const FileCover& cover) {
  struct statvfs status {};
  if (bind_mount(cover.source, cover.target, MS_REC) != 0 ||
      ::statvfs(cover.target.c_str(), &status) != 0) {
    return -1;
  }
  // A user namespace may not drop these. They have the same values in both families of flags.
  const unsigned long kept = status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
  return bind_mount(cover.source, cover.target, MS_REMOUNT | MS_RDONLY | kept);
}

// Through descriptors, because mount() would follow a symbolic link.
void pile_up(const std::string& path, const std::string& pile) {
  const std::string step = "protect " + printable(path);
  const UniqueFd item(must(::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC), step));
  const UniqueFd top(must(::open(pile.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC), step));
  const std::string source = path_of(item), target = path_of(top);
  // A folder that holds one of the host's mounts can only be copied with it.
  if (bind_mount(source, target) != 0) must(bind_mount(source, target, MS_REC), step);
}

}  // namespace

SandboxMounts::SandboxMounts(std::string folder, const std::vector<ViewEntry>& view,
                             std::vector<FileCover> covers)
    : folder_(std::move(folder)), covers_(std::move(covers)) {
  // The host's new mounts still arrive here, and ours never reach the host.
  must_be_permitted(::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "change mounts");
  if (view.empty()) {
    mount_processes("/proc");
  } else {
    enter_view(view, folder_ + RunFolder::kMountPoint);
  }
  covers_.insert(covers_.begin(), {folder_, folder_});
  pin_the_ways();
  for (const FileCover& cover : covers_) {
    if (is_present(cover.target)) must(lay(cover), "protect " + printable(cover.target));
  }
  std::erase_if(covers_, [](const FileCover& cover) { return !is_present(cover.target); });
  // The command gets a copy of this namespace, which restore() must reach too.
  must(::mount(nullptr, "/", nullptr, MS_REC | MS_SHARED, nullptr), "share mounts");
  mount_list_.reset(must(::open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC), "watch mounts"));
}

// Renaming a folder on the way to a covered file would let another file take its name. The kernel
// refuses to rename whatever has a mount on it, even in a copy that nobody can reach. So we pile
// copies of the ways on one another, in a cellar beneath the root. Mounting on the ways themselves
// would make rename() and link() between folders fail with EXDEV.
void SandboxMounts::pin_the_ways() {
  std::set<std::string> ways;
  for (const FileCover& cover : covers_) {
    for (const fs::path& step : Way(cover.target).steps) {
      std::error_code ignored;
      if (fs::is_symlink(step, ignored) || fs::is_directory(step, ignored)) ways.insert(step);
    }
  }
  ways.erase(folder_);  // it has a cover, and release_folder() could not take a pin away

  constexpr const char* kStep = "protect the server's files";
  const std::string cellar = folder_ + RunFolder::kMountPoint;
  const std::string folder_pile = cellar + "/folders", link_pile = cellar + "/links";
  must_be_permitted(::mount("cellar", cellar.c_str(), "tmpfs", 0, nullptr), kStep);
  must(::mount(nullptr, cellar.c_str(), nullptr, MS_UNBINDABLE, nullptr), kStep);
  must(::mkdir(folder_pile.c_str(), 0), kStep);
  must(::mknod(link_pile.c_str(), S_IFREG, 0), kStep);
  for (const std::string& way : ways) {
    pile_up(way, fs::is_symlink(way) ? link_pile : folder_pile);
  }
  pile_up(folder_ + RunFolder::kEmptyFolder, folder_pile);
  pile_up(folder_ + RunFolder::kEmptyFile, link_pile);

  // This lays the old root on top of the cellar, and "/.." leads back into it. The piles are then
  // not even in /proc/mounts, where Codex's sandbox would take them for paths that it must mask.
  std::error_code ignored;
  const bool is_at_root = fs::current_path(ignored) == "/";
  must(::syscall(SYS_pivot_root, cellar.c_str(), cellar.c_str()), kStep);
  must(::chroot("/.."), kStep);
  if (is_at_root) must(::chdir("/"), kStep);
}

bool SandboxMounts::restore() {
  return std::count_if(covers_.begin(), covers_.end(), [](const FileCover& cover) {
           return !is_laid(cover) && lay(cover) != 0;
         }) == 0;
}

int SandboxMounts::cover_socket(const std::string& path) const {
  const UniqueFd socket = open_without_links(path);
  std::error_code ignored;
  if (!socket || !fs::is_socket(path_of(socket), ignored)) return 0;
  return bind_mount(folder_ + RunFolder::kEmptyFile, path_of(socket)) == 0 || errno == ENOENT
             ? 0
             : errno;
}

void SandboxMounts::release_folder() { ::umount2(folder_.c_str(), MNT_DETACH); }

}  // namespace exec_server::client
