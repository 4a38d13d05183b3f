#include "http_runner/recording/record/destination.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "http_runner/recording/har/entry_writer.h"
#include "http_runner/recording/record/stable.h"
#include "support/text.h"

namespace exec_server::recording {
Destination::Destination(const RecordingOptions& options, Log& log) : options_(options), log_(log) {
  const Files& files = options.files;
  std::error_code error;
  if (!files.is_confined()) path_ = std::filesystem::weakly_canonical(options.record_path, error);
  if (path_.empty()) path_ = options.record_path;
  partial_path_ = path_ + ".partial";
  if (!options.overwrites) {
    final_.emplace(options.record_path, log, ArchiveFile::Start::with_its_entries, files);
  } else if (files.exists(path_)) {
    old_file_ = lock_for_recording(options.record_path, files);
  }
  if (options.overwrites || options.is_stable || options.needs_confirmation)
    partial_.emplace(partial_path_, log, ArchiveFile::Start::empty, files);
}

void Destination::discard() { options_.files.remove(partial_path_); }

std::optional<Error> Destination::finish(bool has_ended_well, bool has_response,
                                         Redactor& redactor) {
  if (auto error = file().sync()) return error;
  // Also after a failure, since the partial file stays.
  if (redactor.has_late_news() &&
      !(options_.is_stable && (has_ended_well || !options_.overwrites))) {
    std::optional<Error> error;
    if (auto exception = contain([&] { error = hide_late_finds(redactor); })) error = exception;
    if (error) return Error{"an early entry may hold a credential: " + error->message};
  }
  if (options_.overwrites && !has_ended_well) {
    log_.error("{} is left as it was, because the run did not end well; what was recorded is in {}",
               options_.record_path, partial_path_);
    return std::nullopt;
  }
  if (old_file_ && !has_response && has_old_response()) {
    discard();
    return Error{fmt::format(
        "no request got a response, so {} is left as it was; delete it to record such a run",
        options_.record_path)};
  }
  std::optional<Error> error;
  if (options_.is_stable) {
    if (auto exception = contain([&] { error = sort_entries(redactor); })) error = exception;
  } else if (final_ && partial_) {
    const Result<std::string> entries = partial_->read_added();
    error = entries ? add_to_final(*entries, "") : entries.error();
  }
  if (!error && options_.overwrites) error = replace_file();
  if (error) error->message += "; what was recorded is in " + partial_path_;
  return error;
}

bool Destination::has_old_response() const {
  Archive old;
  contain(
      [&] { old = load_archive(path_, options_.files); });  // one that cannot be read is no loss
  return std::ranges::any_of(old.entries,
                             [](const Entry& entry) { return entry.head.status != 0; });
}

// A value may have turned out to be a credential only after its first entry was written.
std::optional<Error> Destination::hide_late_finds(Redactor& redactor) {
  Result<std::string> added = file().read_added();
  if (!added) return added.error();
  Archive archive = parse_archive(
      path_, fmt::format(R"({{"log": {{"creator": {{}}, "_formatVersion": {}, "entries": [{}]}}}})",
                         kFormatVersion, *added));
  if (!archive.skipped.empty()) return Error{archive.skipped.front()};
  bool has_changed = false;
  for (Entry& entry : archive.entries) {
    has_changed |= !redactor.redact(entry, {}).empty();
  }
  if (!has_changed) return std::nullopt;
  std::ranges::sort(archive.entries, {}, &Entry::number);
  Buffer text;
  for (const Entry& entry : archive.entries) {
    if (!text.empty()) text.append(',');
    write_entry(text, entry);
  }
  return file().replace_added(text.view());
}

std::optional<Error> Destination::sort_entries(Redactor& redactor) {
  Archive archive = load_archive(partial_path_, options_.files);
  if (!archive.skipped.empty()) return Error{partial_path_ + ": " + archive.skipped.front()};
  for (Entry& entry : archive.entries) {
    if (redactor.has_late_news()) redactor.redact(entry, {});
  }
  std::vector<Entry> entries = make_stable(std::move(archive), options_.match, earlier_order());
  Buffer text;
  for (Entry& entry : entries) {
    if (!text.empty()) text.append(',');
    write_entry(text, entry, EntryStyle::stable);
    entry = Entry();  // so that no body is held twice
  }
  return final_ ? add_to_final(text.view(), options_.match.describe())
                : replace_partial(text.view());
}

std::optional<Error> Destination::add_to_final(std::string_view entries,
                                               std::string_view sorted_by) {
  std::optional<Error> error = final_->append(entries, sorted_by);
  if (!error) discard();
  return error;
}

// Not in place, because the partial file is the only copy of the run.
std::optional<Error> Destination::replace_partial(std::string_view entries) {
  const std::string sorted_path = path_ + ".sorting";
  std::optional<Error> error;
  const auto write = [&] {
    sorted_.emplace(sorted_path, log_, ArchiveFile::Start::empty, options_.files);
    error = sorted_->append(entries, options_.match.describe());
  };
  if (auto exception = contain(write)) error = exception;
  if (!error) error = move_file(sorted_path, partial_path_);
  if (error) options_.files.remove(sorted_path);
  return error;
}

std::optional<Error> Destination::replace_file() {
  if (struct stat old{}; old_file_ && ::fstat(old_file_.get(), &old) == 0)
    ::fchmod(options_.files.open(partial_path_, O_RDONLY).get(), old.st_mode & ACCESSPERMS);
  return move_file(partial_path_, path_);
}

std::optional<Error> Destination::move_file(const std::string& from, const std::string& to) const {
  const int error = options_.files.rename(from, to);
  if (error == 0) return std::nullopt;
  return Error{fmt::format("cannot move {} to {}: {}", from, to, describe_errno(error))};
}

}  // namespace exec_server::recording
