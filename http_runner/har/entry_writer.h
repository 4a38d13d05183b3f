#pragma once

#include "http_runner/har/entry.h"

namespace exec_server::har {

// Appends the entry as HAR 1.2, starting with a line break and laid out for a diff.
void write_entry(Buffer& out, const Entry& entry);

}  // namespace exec_server::har
