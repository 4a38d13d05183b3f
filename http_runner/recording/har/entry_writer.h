#pragma once

#include "http_runner/recording/entry.h"

namespace exec_server::recording {

enum class EntryStyle : std::uint8_t {
  full,
  stable,  // one member to a line, and no times
};

// Appends the entry as HAR 1.2, starting with a line break and laid out for a diff.
void write_entry(Buffer& out, const Entry& entry, EntryStyle style = EntryStyle::full);

}  // namespace exec_server::recording
