#pragma once

#include "http_runner/recording/har/archive_file.h"
#include "http_runner/recording/options.h"
#include "http_runner/recording/record/redaction.h"

namespace exec_server::recording {

// Where a run's entries go: straight into the file of --record, or, if it is to be replaced or the
// entries are to be sorted or confirmed, into FILE.partial until the run has ended. Its calls
// block.
class Destination {
 public:
  // Throws ConfigError.
  Destination(const RecordingOptions& options, Log& log);

  ArchiveFile& file() { return partial_ ? *partial_ : *final_; }
  // What this run's entries count on from. Sorting gives them their orders anew.
  std::uint64_t first_order() const { return options_.is_stable ? 0 : earlier_order(); }
  // The highest order of the entries that this run adds to.
  std::uint64_t earlier_order() const { return final_ ? final_->last_order() : 0; }

  // `has_response`: any request of the run got one.
  std::optional<Error> finish(bool has_ended_well, bool has_response, Redactor& redactor);
  // In place of finish(), if the entries have gone to FILE.partial.
  void discard();

 private:
  std::optional<Error> hide_late_finds(Redactor& redactor);
  std::optional<Error> sort_entries(Redactor& redactor);
  std::optional<Error> add_to_final(std::string_view entries, std::string_view sorted_by);
  std::optional<Error> replace_partial(std::string_view entries);
  bool has_old_response() const;
  std::optional<Error> replace_file();
  std::optional<Error> move_file(const std::string& from, const std::string& to) const;

  const RecordingOptions options_;
  Log& log_;
  std::string path_;  // with no link in it, so that a link is not what gets replaced
  std::string partial_path_;
  std::optional<ArchiveFile> final_;
  UniqueFd old_file_;  // locked, if there is one to replace
  std::optional<ArchiveFile> partial_;
  std::optional<ArchiveFile> sorted_;  // takes the place of the partial file
};

}  // namespace exec_server::recording
