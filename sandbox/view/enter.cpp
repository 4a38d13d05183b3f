#include "sandbox/view/enter.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>

#include "sandbox/files/beneath.h"
#include "sandbox/system_call.h"
#include "support/paths.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;
using Kind = ViewEntry::Kind;

// From linux/mount.h, which in the portable build is older than these.
constexpr long kOpenTree = 428, kMoveMount = 429, kMountSetAttributes = 442;
constexpr unsigned kCloneTree = 1, kRecursive = 0x8000, kFromDescriptor = 4, kToDescriptor = 0x40;
constexpr std::uint64_t kReadOnly = 1, kNoDevices = 4;

constexpr unsigned long kProcessFlags = MS_NOSUID | MS_NODEV | MS_NOEXEC;

int opened(UniqueFd descriptor, const std::string& step) {
  return must(descriptor.release(), step);
}

// A mount that the host made later would arrive writable, so none is let in.
void restrict_mount(const UniqueFd& mount, std::uint64_t attributes, unsigned flags,
                    const std::string& step) {
  const std::array<std::uint64_t, 4> change{attributes, 0, MS_PRIVATE, 0};
  must(::syscall(kMountSetAttributes, mount.get(), "", AT_EMPTY_PATH | flags, &change,
                 sizeof change),
       step);
}

void attach_copy(const UniqueFd& source, const UniqueFd& target, std::uint64_t attributes,
                 const std::string& step) {
  const UniqueFd copy(must(
      ::syscall(kOpenTree, source.get(), "", AT_EMPTY_PATH | O_CLOEXEC | kCloneTree | kRecursive),
      step));
  restrict_mount(copy, attributes, kRecursive, step);
  must(::syscall(kMoveMount, copy.get(), "", target.get(), "", kFromDescriptor | kToDescriptor),
       step);
}

UniqueFd make_file(const std::string& stage, const fs::path& path, std::string_view text,
                   const std::string& step) {
  const UniqueFd folder = make_folders(stage, path.parent_path());
  const fs::path name = path.filename();
  if (struct stat status{};
      ::fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
      (S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode))) {
    set_aside(folder, name);
  }
  const UniqueFd made(
      ::openat(folder.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (made) write_all(made.get(), text);
  return UniqueFd(opened(open_without_links(stage + path.native()), step));
}

void make_link(const std::string& stage, const ViewEntry& entry, const std::string& step) {
  const fs::path path = entry.path;
  const UniqueFd folder = make_folders(stage, path.parent_path());
  while (::symlinkat(entry.source.c_str(), folder.get(), path.filename().c_str()) != 0) {
    if (errno != EEXIST) must(-1, step);
    std::error_code ignored;
    if (fs::read_symlink(path_of(folder) / path.filename(), ignored) == entry.source) return;
    set_aside(folder, path.filename());
  }
}

void show_source(const std::string& stage, const ViewEntry& entry, const std::string& step) {
  const UniqueFd source(opened(open_without_links(entry.source), step));
  const UniqueFd target = fs::is_directory(path_of(source))
                              ? make_folders(stage, entry.path)
                              : make_file(stage, entry.path, "", step);
  attach_copy(
      source, target,
      (entry.kind == Kind::read ? kReadOnly : 0) | (lies_in(entry.source, "/dev") ? 0 : kNoDevices),
      step);
}

// The host's root needs no capability to write these, and core_pattern for one names a program that
// the kernel runs outside. Once they are covered, the kernel allows a nested sandbox only as much
// of a proc as it can see whole, so we leave it one that is read-only.
void protect_kernel_settings(const std::string& stage, const std::string& step) {
  const std::string proc = stage + "/proc";
  if (::access((proc + "/sys/kernel/core_pattern").c_str(), W_OK) != 0) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(proc)) {
    if (entry.is_symlink() || is_digit(entry.path().filename().native().front())) continue;
    if (!entry.is_directory() &&
        (entry.status().permissions() & fs::perms::owner_write) == fs::perms::none)
      continue;
    const UniqueFd item(opened(open_without_links(entry), step));
    attach_copy(item, item, kReadOnly, step);
  }
  const UniqueFd spare = make_folders(stage, "/dev/.proc");
  must(::mount("proc", path_of(spare).c_str(), "proc", kProcessFlags | MS_RDONLY, nullptr), step);
}

void make_entry(const std::string& stage, const ViewEntry& entry) {
  const std::string step = "put " + printable(entry.path) + " into the sandbox";
  const auto mount_new = [&](const char* type, unsigned long flags, const char* options) {
    must(::mount(type, path_of(make_folders(stage, entry.path)).c_str(), type, MS_NOSUID | flags,
                 options),
         step);
  };
  switch (entry.kind) {
    case Kind::read:
    case Kind::write:
    case Kind::own:
      return show_source(stage, entry, step);
    case Kind::scratch:
      return mount_new("tmpfs", MS_NODEV, entry.source.c_str());
    case Kind::frame:
      return mount_new("tmpfs", MS_NODEV, "mode=755");
    case Kind::terminals:
      return mount_new("devpts", MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620");
    case Kind::link:
      return make_link(stage, entry, step);
    case Kind::file:
      make_file(stage, entry.path, entry.source, step);
      return;
    case Kind::folder:
      make_folders(stage, entry.path);
      return;
    case Kind::processes:
    case Kind::open_processes:
      mount_processes(path_of(make_folders(stage, entry.path)));
      if (entry.kind == Kind::processes) protect_kernel_settings(stage, step);
  }
}

}  // namespace

void enter_view(const std::vector<ViewEntry>& entries, const std::string& stage) {
  const std::string step = "make the sandbox's tree of files";
  if (::syscall(kMountSetAttributes, -1, "", 0, nullptr, 0) != 0 && errno == ENOSYS) {
    throw ConfigError(
        "confining files needs Linux 5.12 or later. Pass --unconfined to confine only the network");
  }
  const fs::path current = fs::current_path();
  const mode_t callers_mask = ::umask(022);
  must_be_permitted(::mount("root", stage.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"),
                    step);
  // Otherwise a copy of a folder above it would hold the tree again.
  must(::mount(nullptr, stage.c_str(), nullptr, MS_UNBINDABLE, nullptr), step);
  for (const ViewEntry& entry : entries) {
    make_entry(stage, entry);
  }
  for (const ViewEntry& entry : entries) {
    if (entry.kind == Kind::frame)
      restrict_mount(make_folders(stage, entry.path), kReadOnly, 0, step);
  }
  restrict_mount(make_folders(stage, "/"), kReadOnly, 0, step);
  ::umask(callers_mask);

  must(::chdir(stage.c_str()), step);
  must(::syscall(SYS_pivot_root, ".", "."), step);
  must(::umount2(".", MNT_DETACH), step);
  must(::chdir(current.c_str()), "enter " + printable(current.native()) + " in the sandbox");
}

void mount_processes(const std::string& target) {
  // The second is all that a sandbox of root's leaves to one inside it.
  if (::mount("proc", target.c_str(), "proc", kProcessFlags, nullptr) == 0) return;
  must_be_permitted(::mount("proc", target.c_str(), "proc", kProcessFlags | MS_RDONLY, nullptr),
                    "mount a /proc for the sandbox");
}

}  // namespace exec_server::client
