#pragma once

#include <optional>
#include <string>

#include "support/files.h"
#include "support/log.h"

namespace exec_server::recording {

// Opens or creates the file, and locks it against other recorders. Throws ConfigError.
UniqueFd lock_for_recording(const std::string& path, const Files& files);

// A HAR file that is being added to, locked against other writers. It is a whole document after
// each addition, and an addition costs the same however long the file is. Its calls block.
class ArchiveFile {
 public:
  enum class Start : std::uint8_t { with_its_entries, empty };

  // Creates the file, or checks what it holds. Throws ConfigError.
  ArchiveFile(const std::string& path, Log& log, Start start = Start::with_its_entries,
              const Files& files = {});

  std::uint64_t last_order() const { return last_order_; }

  // `entries` come from write_entry(), with commas between them. They raise the file to the current
  // version, and a failure leaves it as it was. A stable run gives the match rules that they are
  // `sorted_by`; this then waits for the disk, which may tell only then that it is full.
  std::optional<Error> append(std::string_view entries, std::string_view sorted_by = "");
  std::optional<Error> sync();

  // The entries that have been appended since it was opened, as append() takes them.
  Result<std::string> read_added();
  // Writes others in their place. A kill in that one write leaves them damaged, but not the old
  // ones.
  std::optional<Error> replace_added(std::string_view entries);

 private:
  void adopt(const std::string& text, bool has_attachments, Log& log);
  int write_at(std::size_t offset, std::string_view bytes);
  int restore_ending();
  std::optional<Error> describe(int error) const;

  std::string path_;
  UniqueFd file_;
  std::size_t start_of_added_ = 0;  // after the comma
  std::size_t end_of_entries_ = 0;
  bool has_entries_ = false;
  std::string ending_;       // all that follows the entries
  std::string next_ending_;  // the same, with the current version if that is to stand there
  std::size_t old_version_offset_ = 0;  // of one that stands before the entries
  std::uint64_t last_order_ = 0;
};

}  // namespace exec_server::recording
