#pragma once

#include "http_runner/recording/format/entry.h"

namespace exec_server::recording {

// Appends the entry as HAR 1.2, starting with a line break and laid out for a diff.
void write_entry(Buffer& out, const Entry& entry);

}  // namespace exec_server::recording
