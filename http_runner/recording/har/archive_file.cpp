#include "http_runner/recording/har/archive_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "http_runner/recording/har/archive.h"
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
    if (const int error = write_at(0, *text)) {
      restore_ending();  // empties it, or the next run would refuse what was begun
      throw cannot_record(path, describe_errno(error));
    }
  }
  adopt(*text, log);
}

void ArchiveFile::adopt(const std::string& text, Log& log) {
  const Archive archive = parse_archive(path_, text, true);
  last_order_ = archive.last_order;
  layout_ = {
      .end_of_entries = archive.end_of_entries,
      .ending = archive.is_torn ? std::string(kArchiveEnd) : text.substr(archive.end_of_entries),
      .has_entries = text[archive.end_of_entries - 1] != '[',
      .version = archive.version,
      .version_offset = archive.version_offset};
  if (!archive.is_torn) return;
  log.warn("{} was cut off; removing what follows its last whole entry", path_);
  if (const auto error = describe(restore_ending())) throw ConfigError(error->message);
}

std::optional<Error> ArchiveFile::append(std::string_view entries, std::uint64_t version) {
  Layout next = layout_;
  std::optional<Error> error = write_entries(entries, version, next);
  return keep_or_undo(std::move(next), std::move(error));
}

std::optional<Error> ArchiveFile::append_sorted(std::string_view entries, std::uint64_t version,
                                                std::string_view sorted_by_json) {
  if (entries.empty()) return sync();
  Layout next = layout_;
  next.add_to_log("_sortedBy", sorted_by_json);
  std::optional<Error> error = write_entries(entries, version, next);
  if (!error) error = sync();
  return keep_or_undo(std::move(next), std::move(error));
}

std::optional<Error> ArchiveFile::write_entries(std::string_view entries, std::uint64_t version,
                                                Layout& next) {
  static_assert(kFormatVersion < 10, "it is written over one digit");
  if (version > next.version) {
    next.version = version;
    const std::string digit = std::to_string(version);
    if (next.version_offset == 0) {
      next.add_to_log("_formatVersion", digit);
    } else if (next.version_offset > next.end_of_entries) {
      next.ending.replace(next.version_offset - next.end_of_entries, 1, digit);
    }
  }
  const std::string_view comma = next.has_entries ? "," : "";
  const std::size_t added = comma.size() + entries.size();
  if (next.end_of_entries + added + next.ending.size() > kMaxArchiveSize) {
    return Error{fmt::format("cannot write {}: it would pass the limit of {}", path_,
                             format_size(kMaxArchiveSize))};
  }
  // In one write, because a kill can end one only between two pages, and rarely gets the chance.
  std::string bytes;
  bytes.reserve(added + next.ending.size());
  bytes.append(comma).append(entries).append(next.ending);
  int error = next.version != layout_.version ? write_version(next) : 0;
  if (error == 0) error = write_at(next.end_of_entries, bytes);
  if (next.version_offset > next.end_of_entries) next.version_offset += added;
  next.end_of_entries += added;
  next.has_entries = true;
  return describe(error);
}

std::optional<Error> ArchiveFile::keep_or_undo(Layout next, std::optional<Error> error) {
  if (!error) {
    layout_ = std::move(next);
    return std::nullopt;
  }
  int undo_error = restore_ending();
  if (undo_error == 0 && next.version != layout_.version) undo_error = write_version(layout_);
  if (undo_error != 0) {
    error->message += "; nor can its old ending be put back: " + describe_errno(undo_error);
  }
  return error;
}

// One that stands after the entries is written with the ending.
int ArchiveFile::write_version(const Layout& layout) {
  if (layout.version_offset == 0 || layout.version_offset > layout.end_of_entries) return 0;
  return write_at(layout.version_offset, std::to_string(layout.version));
}

void ArchiveFile::Layout::add_to_log(std::string_view name, std::string_view json) {
  const std::string key = fmt::format(",\n    \"{}\": ", name);
  if (ending.find(key) != std::string::npos) return;
  ending.insert(ending.find(']') + 1, key + std::string(json));
  if (version_offset > end_of_entries) version_offset += key.size() + json.size();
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
  const auto size = static_cast<off_t>(layout_.end_of_entries + layout_.ending.size());
  if (::ftruncate(file_.get(), size) != 0) return errno;
  return write_at(layout_.end_of_entries, layout_.ending);
}

std::optional<Error> ArchiveFile::describe(int error) const {
  if (error == 0) return std::nullopt;
  return Error{fmt::format("cannot write {}: {}", path_, describe_errno(error))};
}

}  // namespace exec_server::recording
