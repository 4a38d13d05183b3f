#include "client/fetch/fetch_output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include <filesystem>

#include "support/text.h"

namespace exec_server::client {
namespace {

// /dev/stdout and its like stand for a descriptor, even when that leads to a regular file.
bool names_a_descriptor(const std::string& path) {
  return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
}

mode_t mode_for_new_file() {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  return 0666 & ~mask;
}

}  // namespace

std::optional<exec_server::Error> FetchOutput::open(const std::string& path) {
  if (path.empty() || path == "-") return std::nullopt;
  path_ = path;
  struct stat status {};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && (!S_ISREG(status.st_mode) || names_a_descriptor(path))) {
    file_.reset(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file_) return failure(errno);
    return std::nullopt;
  }
  if (exists) {
    // Renaming would replace a file that is read-only, and a link instead of what it leads to.
    if (::access(path.c_str(), W_OK) != 0) return failure(errno);
    std::error_code error;
    const auto resolved = std::filesystem::canonical(path, error);
    if (!error) path_ = resolved;
  }
  std::string partial = std::filesystem::path(path_).replace_filename(".exec-server-XXXXXX");
  file_.reset(::mkostemp(partial.data(), O_CLOEXEC));
  if (!file_) return failure(errno);
  partial_path_ = partial;
  ::fchmod(file_.get(), exists ? status.st_mode & 0777 : mode_for_new_file());
  return std::nullopt;
}

std::optional<exec_server::Error> FetchOutput::write(std::string_view bytes) {
  if (const int error = write_all(fd(), bytes)) return failure(error);
  return std::nullopt;
}

std::optional<exec_server::Error> FetchOutput::commit() {
  if (!is_provisional()) return std::nullopt;
  // A network file system may report a full disk only on closing.
  if (::close(file_.release()) != 0 || ::rename(partial_path_.c_str(), path_.c_str()) != 0) {
    return failure(errno);
  }
  partial_path_.clear();
  return std::nullopt;
}

void FetchOutput::discard() {
  if (is_provisional()) ::unlink(std::exchange(partial_path_, "").c_str());
}

void FetchOutput::watch_reader(EventLoop& loop, std::function<void()> on_gone) {
  // By way of a poller of our own, because the loop would make the pipe non-blocking for every
  // process that shares it. With no events asked for, only errors and hang-ups are reported.
  poller_.reset(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event nothing{};
  if (::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, fd(), &nothing) != 0) return;  // a plain file
  reader_watch_.emplace(loop, poller_.get(), std::move(on_gone));
  reader_watch_->wait();
}

exec_server::Error FetchOutput::failure(int error) const {
  return {fmt::format("cannot write to {}: {}", path_, describe_errno(error))};
}

}  // namespace exec_server::client
