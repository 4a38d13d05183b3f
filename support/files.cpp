#include "support/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>

#include "support/text.h"

namespace exec_server {

Files Files::beneath(const std::string& folder) {
  UniqueFd root(::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!root) throw ConfigError(fmt::format("cannot open {}: {}", folder, describe_errno(errno)));
  Files files;
  files.root_ = std::make_shared<const UniqueFd>(std::move(root));
  files.prefix_size_ = folder.size() + 1;
  return files;
}

Files::Place Files::locate(const std::string& path, bool makes_folders) const {
  if (!root_) return {.folder = AT_FDCWD, .name = path};
  Place place{.folder = root_->get()};
  for (const std::string_view name : split_at(std::string_view(path).substr(prefix_size_), '/')) {
    const std::string step = std::exchange(place.name, name);
    if (step.empty()) continue;
    if (makes_folders && ::mkdirat(place.folder, step.c_str(), ACCESSPERMS) != 0 && errno != EEXIST)
      return {};
    place.owned.reset(
        ::openat(place.folder, step.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    place.folder = place.owned.get();
    if (!place.owned) return {};
  }
  return place;
}

UniqueFd Files::open(const std::string& path, int flags, mode_t mode) const {
  const Place place = locate(path);
  if (place.folder == -1) return {};
  // Opening a named pipe would block, and so would reading it.
  UniqueFd file(::openat(place.folder, place.name.c_str(),
                         flags | O_CLOEXEC | (root_ ? O_NOFOLLOW | O_NONBLOCK : 0), mode));
  struct stat status {};
  if (!root_ || !file || (::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode)))
    return file;
  errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
  return {};
}

Result<std::string> Files::read(const std::string& path, std::size_t max_size) const {
  return read_opened(open(path, O_RDONLY), path, max_size);
}

bool Files::exists(const std::string& path) const {
  const Place place = locate(path);
  struct stat status {};
  return place.folder != -1 &&
         ::fstatat(place.folder, place.name.c_str(), &status, root_ ? AT_SYMLINK_NOFOLLOW : 0) == 0;
}

int Files::rename(const std::string& from, const std::string& to) const {
  const Place source = locate(from), target = locate(to);
  const bool is_done =
      source.folder != -1 && target.folder != -1 &&
      ::renameat(source.folder, source.name.c_str(), target.folder, target.name.c_str()) == 0;
  return is_done ? 0 : errno;
}

void Files::remove(const std::string& path) const {
  if (const Place place = locate(path); place.folder != -1)
    ::unlinkat(place.folder, place.name.c_str(), 0);
}

int Files::make_folders_for(const std::string& path) const {
  return locate(path, true).folder != -1 ? 0 : errno;
}

}  // namespace exec_server
