#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http_runner/har/entry.h"
#include "support/units.h"

namespace exec_server::har {

constexpr std::size_t kMaxArchiveSize = 2 * kGiB;

// What follows the last entry in a file of ours.
constexpr std::string_view kArchiveEnd = "\n    ]\n  }\n}\n";

// A HAR file's HTTP exchanges.
struct Archive {
  std::string name;
  std::vector<Entry> entries;    // as they began
  std::uint64_t last_order = 0;  // the highest that the file mentions
  std::size_t torn_bytes = 0;    // of a write that was cut off, after the end of the document
};

// These throw ConfigError, which names the file, the entry and the field.
Archive load_archive(const std::string& path);
// `has_attachments`: `name` is a path, and entries may refer to files beside it.
Archive parse_archive(const std::string& name, std::string text, bool has_attachments = false);

// The offset just after the last entry, or after the "[" if there is none, in a file that
// parse_archive() accepts.
std::size_t find_end_of_entries(std::string text);

}  // namespace exec_server::har
