#include "http_runner/recording/format/archive_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "http_runner/recording/format/archive.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

std::string empty_archive() {
  return fmt::format(R"({{
  "log": {{
    "version": "1.2",
    "creator": {{"name": "exec-server", "version": "{}"}},
    "_formatVersion": {},
    "entries": [{})",
                     EXEC_SERVER_VERSION, kFormatVersion, kArchiveEnd);
}

}  // namespace

ArchiveFile::ArchiveFile(const std::string& path, Log& log)
    : path_(path), file_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
  const auto refuse = [&](const std::string& cause) {
    return ConfigError(fmt::format("cannot record to {}: {}", path, cause));
  };
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) throw refuse(describe_errno(errno));
  if (!S_ISREG(status.st_mode)) throw refuse("it is not a regular file");
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    throw refuse(errno == EWOULDBLOCK ? "another server is recording to it"
                                      : describe_errno(errno));
  }
  auto text = read_file(path, kMaxArchiveSize);
  if (!text) throw ConfigError(text.error().message);
  if (trim(*text).empty()) {
    *text = empty_archive();
    if (const int error = write_at(0, *text)) throw refuse(describe_errno(error));
  }
  adopt(*text, log);
}

void ArchiveFile::adopt(const std::string& text, Log& log) {
  const Archive archive = parse_archive(path_, text, true);
  last_order_ = archive.last_order;
  end_of_entries_ = archive.end_of_entries;
  has_entries_ = text[end_of_entries_ - 1] != '[';
  ending_ = archive.is_torn ? kArchiveEnd : std::string_view(text).substr(end_of_entries_);
  if (!archive.is_torn) return;
  log.warn("{} was cut off; removing what follows its last whole entry", path_);
  if (const auto error = describe(restore_ending())) throw ConfigError(error->message);
}

std::optional<Error> ArchiveFile::append(std::string_view entries) {
  const std::string bytes = fmt::format("{}{}{}", has_entries_ ? "," : "", entries, ending_);
  if (end_of_entries_ + bytes.size() > kMaxArchiveSize) {
    return Error{fmt::format("cannot write {}: it would pass the limit of {}", path_,
                             format_size(kMaxArchiveSize))};
  }
  // In one write, because a kill can end one only between two pages, and rarely gets the chance.
  if (const int error = write_at(end_of_entries_, bytes)) {
    restore_ending();
    return describe(error);
  }
  end_of_entries_ += bytes.size() - ending_.size();
  has_entries_ = true;
  return std::nullopt;
}

std::optional<Error> ArchiveFile::sync() {
  struct stat status {};
  if (::fstat(file_.get(), &status) == 0 && status.st_nlink == 0) {
    return Error{fmt::format("{} was deleted or replaced during the recording", path_)};
  }
  return describe(::fsync(file_.get()) == 0 ? 0 : errno);
}

int ArchiveFile::write_at(std::size_t offset, std::string_view bytes) {
  if (::lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) return errno;
  return write_all(file_.get(), bytes);
}

int ArchiveFile::restore_ending() {
  const auto size = static_cast<off_t>(end_of_entries_ + ending_.size());
  return ::ftruncate(file_.get(), size) == 0 ? write_at(end_of_entries_, ending_) : errno;
}

std::optional<Error> ArchiveFile::describe(int error) const {
  if (error == 0) return std::nullopt;
  return Error{fmt::format("cannot write {}: {}", path_, describe_errno(error))};
}

}  // namespace exec_server::recording
