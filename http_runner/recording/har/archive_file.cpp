#include "http_runner/recording/har/archive_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "http_runner/recording/har/archive.h"
#include "support/json/writer.h"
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

ConfigError cannot_record(const std::string& path, const std::string& cause) {
  return ConfigError(fmt::format("cannot record to {}: {}", path, cause));
}

// Unless it is there. `ending` is what follows the entries.
void add_to_log(std::string& ending, std::string_view name, std::string_view json) {
  const std::string key = fmt::format(",\n    \"{}\": ", name);
  if (ending.find(key) == std::string::npos)
    ending.insert(ending.find(']') + 1, key + std::string(json));
}

}  // namespace

UniqueFd lock_for_recording(const std::string& path, const Files& files) {
  UniqueFd file = files.open(path, O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) throw cannot_record(path, describe_errno(errno));
  if (!S_ISREG(status.st_mode)) throw cannot_record(path, "it is not a regular file");
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    throw cannot_record(
        path, errno == EWOULDBLOCK ? "another server is recording to it" : describe_errno(errno));
  }
  return file;
}

ArchiveFile::ArchiveFile(const std::string& path, Log& log, Start start, const Files& files)
    : path_(path), file_(lock_for_recording(path, files)) {
  if (start == Start::empty && ::ftruncate(file_.get(), 0) != 0)
    throw cannot_record(path, describe_errno(errno));
  auto text = read_opened(file_, path, kMaxArchiveSize);
  if (!text) throw ConfigError(text.error().message);
  if (trim(*text).empty()) {
    *text = empty_archive();
    if (const int error = write_at(0, *text)) {
      restore_ending();  // empties it, or the next run would refuse what was begun
      throw cannot_record(path, describe_errno(error));
    }
  }
  adopt(*text, !files.is_confined(), log);
}

void ArchiveFile::adopt(const std::string& text, bool has_attachments, Log& log) {
  const Archive archive = parse_archive(path_, text, has_attachments);
  last_order_ = archive.last_order;
  end_of_entries_ = archive.end_of_entries;
  has_entries_ = text[end_of_entries_ - 1] != '[';
  start_of_added_ = end_of_entries_ + (has_entries_ ? 1 : 0);
  next_ending_ = ending_ =
      archive.is_torn ? std::string(kArchiveEnd) : text.substr(end_of_entries_);
  static_assert(kFormatVersion < 10, "it is written over one digit");
  const std::string version = std::to_string(kFormatVersion);
  if (archive.version_offset == 0) {
    // With a version, the old entries would otherwise be read as ours.
    if (has_entries_) add_to_log(next_ending_, "_imported", std::to_string(archive.imported));
    add_to_log(next_ending_, "_formatVersion", version);
  } else if (archive.version < kFormatVersion && archive.version_offset > end_of_entries_) {
    next_ending_.replace(archive.version_offset - end_of_entries_, 1, version);
  } else if (archive.version < kFormatVersion) {
    old_version_offset_ = archive.version_offset;
  }
  if (!archive.is_torn) return;
  log.warn("{} was cut off; removing what follows its last whole entry", path_);
  if (const auto error = describe(restore_ending())) throw ConfigError(error->message);
}

std::optional<Error> ArchiveFile::append(std::string_view entries, std::string_view sorted_by) {
  if (entries.empty()) return sync();
  std::string ending = next_ending_;
  if (!sorted_by.empty()) add_to_log(ending, "_sortedBy", json_string(sorted_by));
  const std::string_view comma = has_entries_ ? "," : "";
  const std::size_t added = comma.size() + entries.size();
  if (end_of_entries_ + added + ending.size() > kMaxArchiveSize) {
    return Error{fmt::format("cannot write {}: it would pass the limit of {}", path_,
                             format_size(kMaxArchiveSize))};
  }
  // In one write, because a kill can end one only between two pages, and rarely gets the chance.
  std::string bytes;
  bytes.reserve(added + ending.size());
  bytes.append(comma).append(entries).append(ending);
  std::optional<Error> error = describe(write_at(end_of_entries_, bytes));
  if (!error && !sorted_by.empty()) error = sync();
  // Last, so that it never has to be undone.
  if (!error && old_version_offset_ != 0)
    error = describe(write_at(old_version_offset_, std::to_string(kFormatVersion)));
  if (error) {
    if (const int cause = restore_ending())
      error->message += "; nor can its old ending be put back: " + describe_errno(cause);
    return error;
  }
  end_of_entries_ += added;
  has_entries_ = true;
  next_ending_ = ending_ = std::move(ending);
  old_version_offset_ = 0;
  return std::nullopt;
}

std::optional<Error> ArchiveFile::sync() {
  struct stat status {};
  if (::fstat(file_.get(), &status) == 0 && status.st_nlink == 0) {
    return Error{fmt::format("{} was deleted or replaced during the recording", path_)};
  }
  return describe(::fsync(file_.get()) == 0 ? 0 : errno);
}

Result<std::string> ArchiveFile::read_added() {
  if (end_of_entries_ <= start_of_added_) return std::string();
  if (::lseek(file_.get(), static_cast<off_t>(start_of_added_), SEEK_SET) < 0)
    return *describe(errno);
  auto text = read_all(file_.get(), kMaxArchiveSize);
  if (!text) return *describe(text.error());
  text->resize(end_of_entries_ - start_of_added_);
  return std::move(*text);
}

std::optional<Error> ArchiveFile::replace_added(std::string_view entries) {
  const std::size_t end = start_of_added_ + entries.size();
  // So that a full disk shows before any byte has changed.
  if (const int error =
          ::posix_fallocate(file_.get(), 0, static_cast<off_t>(end + ending_.size()))) {
    restore_ending();
    return describe(error);
  }
  if (auto error = describe(write_at(start_of_added_, std::string(entries) + ending_)))
    return error;
  end_of_entries_ = end;
  if (auto error = describe(restore_ending())) return error;
  return sync();
}

int ArchiveFile::write_at(std::size_t offset, std::string_view bytes) {
  if (::lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) return errno;
  return write_all(file_.get(), bytes);
}

int ArchiveFile::restore_ending() {
  const auto size = static_cast<off_t>(end_of_entries_ + ending_.size());
  if (::ftruncate(file_.get(), size) != 0) return errno;
  return write_at(end_of_entries_, ending_);
}

std::optional<Error> ArchiveFile::describe(int error) const {
  if (error == 0) return std::nullopt;
  return Error{fmt::format("cannot write {}: {}", path_, describe_errno(error))};
}

}  // namespace exec_server::recording
