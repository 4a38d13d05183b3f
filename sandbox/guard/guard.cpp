#include "sandbox/guard/guard.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <climits>

#include "sandbox/files/beneath.h"
#include "sandbox/system_call.h"
#include "sandbox/view/state.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSnapshots = "running";

}  // namespace

FileGuard::FileGuard(Snapshot snapshot) : snapshot_(std::move(snapshot)) {
  if (snapshot_.items.empty()) return;
  const auto folder = make_state(snapshot_.project, kSnapshots);
  if (!folder) return;  // the user has been told, about the home
  const std::string step = "note the guarded files in " + printable(folder->native());
  // Another run must not find it before it is whole and locked.
  std::string partial = *folder / ".XXXXXX";
  saved_.reset(must(::mkostemp(partial.data(), O_CLOEXEC), step));
  ::flock(saved_.get(), LOCK_EX);
  saved_path_ = *folder / fs::path(partial).filename().native().substr(1);
  errno = write_all(saved_.get(), snapshot_.to_text());
  must(errno == 0 ? ::rename(partial.c_str(), saved_path_.c_str()) : -1, step);
}

void FileGuard::watch_in_place(const std::vector<std::string>& paths, IfLost choice) {
  const UntrustedPlaces places({snapshot_.writable.begin(), snapshot_.writable.end()});
  for (const std::string& path : paths) {
    if (places.can_sway(path))
      logs_.push_back({path, UniqueFd(::open(path.c_str(), O_PATH | O_CLOEXEC)), choice});
  }
}

std::vector<std::string> FileGuard::undo(const Git& git) {
  std::vector<std::string> lines = undo_changes(snapshot_, git);
  if (saved_) ::unlink(saved_path_.c_str());
  for (Log& log : logs_) {
    std::error_code ignored;
    unlock_way_to(Way(log.path).real.parent_path());
    struct stat held {
    }, named{};
    // Whether the server's socket is still there does not matter.
    if (::fstat(log.file.get(), &held) != 0 || S_ISSOCK(held.st_mode)) continue;
    if (::stat(log.path.c_str(), &named) == 0 && named.st_dev == held.st_dev &&
        named.st_ino == held.st_ino)
      continue;
    log.is_lost = held.st_nlink == 0;
    lines.push_back(
        printable(log.path.native(), PATH_MAX) +
        (log.is_lost
             ? " was removed or replaced"
             : " was moved to " +
                   printable(fs::read_symlink(path_of(log.file), ignored).native(), PATH_MAX)) +
        ", and has been left so");
  }
  return lines;
}

std::vector<std::string> FileGuard::save_lost_logs() {
  std::vector<std::string> lines;
  for (const Log& log : logs_) {
    if (!log.is_lost || log.choice != IfLost::save) continue;
    const UniqueFd folder = make_folders("/", log.path.parent_path().lexically_normal());
    std::error_code error = std::make_error_code(std::errc::file_exists);
    fs::path name;
    for (int number = 1; error == std::errc::file_exists; ++number) {
      name = fmt::format("{}.original-{}", log.path.filename().native(), number);
      fs::copy_file(path_of(log.file), path_of(folder) / name, error);
    }
    lines.push_back(error ? fmt::format("cannot save the original of {}: {}",
                                        printable(log.path.native()), error.message())
                          : "the original is now " +
                                printable((log.path.parent_path() / name).native(), PATH_MAX));
  }
  return lines;
}

std::vector<std::string> undo_earlier_changes(const fs::path& project, const Git& git) {
  std::vector<std::string> lines;
  for (const fs::path& path : entries_of(state_of(project) / kSnapshots)) {
    const UniqueFd file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (!file || path.filename().native().starts_with('.')) continue;
    const bool has_ended = ::flock(file.get(), LOCK_EX | LOCK_NB) == 0;
    const auto text = read_all(file.get(), SIZE_MAX - 1);
    const auto snapshot = Snapshot::from_text(text ? *text : "");
    if (has_ended) {
      if (snapshot && fs::exists(path))
        std::ranges::move(undo_changes(*snapshot, git), std::back_inserter(lines));
      ::unlink(path.c_str());
    } else if (const auto changes = snapshot ? find_changes(*snapshot, git) : std::vector<Change>();
               !changes.empty()) {
      throw ConfigError(
          fmt::format("{} has changed since another run in this project began, and its command may "
                      "have done that. End that run first",
                      printable(changes.front().path.native(), PATH_MAX)));
    }
  }
  return lines;
}

}  // namespace exec_server::client
