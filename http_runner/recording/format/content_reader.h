#pragma once

#include "http_runner/recording/format/entry_reader.h"

// Reading an entry's two bodies. Tools save them in many ways, and often leave them out or cut
// them. What decides is what the entry states, never who wrote it.
namespace exec_server::recording {

// The entry has its request's headers.
void read_post_data(const JsonField& request, const EntrySource& source, Entry& entry);

// The entry has all else but its pieces. It gets the body that the origin sent, or `not_recorded`.
void read_content(const JsonField& response, const EntrySource& source, Entry& entry);

}  // namespace exec_server::recording
