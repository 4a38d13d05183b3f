#include "sandbox/files/run_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "sandbox/system_call.h"
#include "support/file.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::client {

RunFolder::RunFolder() {
  std::string root = environment_variable("TMPDIR");
  if (!root.starts_with('/')) root = "/tmp";
  path_ = root + "/exec-server-run-XXXXXX";
  must(::mkdtemp(path_.data()) != nullptr ? 0 : -1, "make a folder in " + printable(root));
  path_ = std::filesystem::canonical(path_);
  must(::chmod(path_.c_str(), 0755), "open up " + path_);
  make_folder(kEmptyFolder);
  make_folder(kMountPoint);
  must(::mkdir((path_ + kPrivate).c_str(), 0700), "make a folder in " + path_);
  write(kEmptyFile, "");
  write("/.gitignore", "*\n");  // TMPDIR may lie in the project
}

RunFolder::~RunFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string RunFolder::write(const std::string& name, std::string_view content) const {
  std::string path = path_ + name;
  const std::string step = "write " + path;
  const UniqueFd file(must(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644), step));
  must(::fchmod(file.get(), 0644), step);  // whatever the umask
  errno = write_all(file.get(), content);
  must(errno == 0 ? 0 : -1, step);
  return path;
}

std::string RunFolder::make_folder(const std::string& name) const {
  std::string path = path_ + name;
  must(::mkdir(path.c_str(), 0755), "make a folder in " + path_);
  must(::chmod(path.c_str(), 0755), "open up " + path);  // whatever the umask
  return path;
}

std::string RunFolder::write_private(std::string_view content) const {
  return write(new_path().substr(path_.size()), content);
}

std::string RunFolder::new_path() const {
  return path_ + kPrivate + '/' + std::to_string(++private_count_);
}

}  // namespace exec_server::client
