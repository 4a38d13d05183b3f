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
    "_formatVersion": 1,
    "entries": [{})",
                     EXEC_SERVER_VERSION, kArchiveEnd);
}

ConfigError cannot_record(const std::string& path, const std::string& cause) {
  return ConfigError(fmt::format("cannot record to {}: {}", path, cause));
}

}  // namespace

UniqueFd lock_for_recording(const std::string& path) {
  UniqueFd file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) throw cannot_record(path, describe_errno(errno));
  if (!S_ISREG(status.st_mode)) throw cannot_record(path, "it is not a regular file");
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    throw cannot_record(
        path, errno == EWOULDBLOCK ? "another server is recording to it" : describe_errno(errno));
  }
  return file;
}

ArchiveFile::ArchiveFile(const std::string& path, Log& log, Start start)
    : path_(path), file_(lock_for_recording(path)) {
  if (start == Start::empty && ::ftruncate(file_.get(), 0) != 0)
    throw cannot_record(path, describe_errno(errno));
  auto text = read_file(path, kMaxArchiveSize);
  if (!text) throw ConfigError(text.error().message);
  if (trim(*text).empty()) {
    *text = empty_archive();
    if (const int error = write_at(0, *text)) throw cannot_record(path, describe_errno(error));
  }
  adopt(*text, log);
}

void ArchiveFile::adopt(const std::string& text, Log& log) {
  const Archive archive = parse_archive(path_, text, true);
  last_order_ = archive.last_order;
  version_ = archive.version;
  version_offset_ = archive.version_offset;
  end_of_entries_ = archive.end_of_entries;
  has_entries_ = text[end_of_entries_ - 1] != '[';
  ending_ = archive.is_torn ? kArchiveEnd : std::string_view(text).substr(end_of_entries_);
  if (!archive.is_torn) return;
  log.warn("{} was cut off; removing what follows its last whole entry", path_);
  if (const auto error = describe(restore_ending())) throw ConfigError(error->message);
}

std::optional<Error> ArchiveFile::append(std::string_view entries, std::uint64_t version) {
  if (auto error = raise_version(version)) return error;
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
  const std::size_t added = bytes.size() - ending_.size();
  if (version_offset_ > end_of_entries_) version_offset_ += added;
  end_of_entries_ += added;
  has_entries_ = true;
  return std::nullopt;
}

std::optional<Error> ArchiveFile::raise_version(std::uint64_t version) {
  static_assert(kFormatVersion < 10, "it is written over one digit");
  if (version <= version_) return std::nullopt;
  const std::string digit = std::to_string(version);
  if (version_offset_ == 0) {
    add_to_log("_formatVersion", digit);
  } else if (version_offset_ > end_of_entries_) {
    ending_.replace(version_offset_ - end_of_entries_, 1, digit);
  } else if (const int error = write_at(version_offset_, digit)) {
    return describe(error);
  }
  version_ = version;
  return std::nullopt;
}

void ArchiveFile::add_to_log(std::string_view name, std::string_view json) {
  const std::string key = fmt::format(",\n    \"{}\": ", name);
  if (ending_.find(key) != std::string::npos) return;
  ending_.insert(ending_.find(']') + 1, key + std::string(json));
  if (version_offset_ > end_of_entries_) version_offset_ += key.size() + json.size();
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
