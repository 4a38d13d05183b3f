#pragma once

#include <string>
#include <vector>

#include "http_runner/recording/entry.h"
#include "support/files.h"
#include "support/log.h"
#include "support/units.h"

namespace exec_server::recording {

constexpr std::size_t kMaxArchiveSize = 2 * kGiB;

// What follows the last entry in a file of ours.
constexpr std::string_view kArchiveEnd = "\n    ]\n  }\n}\n";

// A HAR file's HTTP exchanges.
struct Archive {
  std::string name;
  std::vector<Entry> entries;    // as they began
  std::uint64_t last_order = 0;  // the highest that the file mentions
  // The offset after the last entry, or after the "[" if there is none.
  std::size_t end_of_entries = 0;
  bool is_torn = false;              // what follows that offset is a write that was cut off
  std::vector<std::string> skipped;  // what is wrong with each entry that could not be read
  bool is_by_hand = false;           // it names no creator
  std::size_t version_offset = 0;    // of _formatVersion's value; 0 if there is none
  std::uint64_t version = 0;
  std::size_t imported = 0;  // how many of the first entries were written with no such version
  std::string sorted_by;     // the match rules by which --record-stable put the entries in order
};

// These throw ConfigError, which names the file, the entry and the field.
Archive load_archive(const std::string& path, const Files& files = {});
// `has_attachments`: `name` is a path, and entries may refer to files beside it.
Archive parse_archive(const std::string& name, std::string text, bool has_attachments = false);

void warn_of_skipped_entries(const Archive& archive, Log& log);

}  // namespace exec_server::recording
