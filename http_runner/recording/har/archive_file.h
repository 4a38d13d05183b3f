#pragma once

#include <optional>
#include <string>

#include "support/file.h"
#include "support/log.h"

namespace exec_server::recording {

// Opens or creates the file, and locks it against other recorders. Throws ConfigError.
UniqueFd lock_for_recording(const std::string& path);

// A HAR file that is being added to, locked against other writers. It is a whole document after
// each addition, and an addition costs the same however long the file is. Its calls block.
class ArchiveFile {
 public:
  enum class Start : std::uint8_t { with_its_entries, empty };

  // Creates the file, or checks what it holds. Throws ConfigError.
  ArchiveFile(const std::string& path, Log& log, Start start = Start::with_its_entries);

  std::uint64_t last_order() const { return last_order_; }

  // `entries` come from write_entry(), with commas between them, and need `version`. A failure
  // leaves the file as it was.
  std::optional<Error> append(std::string_view entries, std::uint64_t version = 1);
  // The same for the entries of a stable run. It adds `log._sortedBy` unless that is there, and
  // waits for the disk, which may tell only then that it is full.
  std::optional<Error> append_sorted(std::string_view entries, std::uint64_t version,
                                     std::string_view sorted_by_json);
  std::optional<Error> sync();

 private:
  // All that an addition changes, and so all that it takes to undo one.
  struct Layout {
    void add_to_log(std::string_view name, std::string_view json);

    std::size_t end_of_entries = 0;
    std::string ending;  // all that follows them
    bool has_entries = false;
    std::uint64_t version = 1;
    std::size_t version_offset = 0;  // 0 if the file names none
  };

  void adopt(const std::string& text, Log& log);
  std::optional<Error> write_entries(std::string_view entries, std::uint64_t version, Layout& next);
  std::optional<Error> keep_or_undo(Layout next, std::optional<Error> error);
  int write_version(const Layout& layout);
  int write_at(std::size_t offset, std::string_view bytes);
  int restore_ending();
  std::optional<Error> describe(int error) const;

  std::string path_;
  UniqueFd file_;
  Layout layout_;
  std::uint64_t last_order_ = 0;
};

}  // namespace exec_server::recording
