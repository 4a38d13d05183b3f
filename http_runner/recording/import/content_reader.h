#pragma once

#include "http_runner/recording/entry.h"
#include "support/json/field.h"

// Reading an entry's two bodies. Tools save them in many ways, and often leave them out or cut
// them. What decides is what the entry states, never who wrote it.
namespace exec_server::recording {

struct EntrySource {
  std::optional<std::string> folder;  // where attached bodies are, if they may be read
  bool has_escaped_bytes = false;     // see replace_lone_surrogates()
  bool is_by_hand = false;            // the file names no creator
  bool is_imported = false;           // so it may lack the files of an upload
};

Buffer join_lines(const JsonField& lines);

// The entry has its request's headers.
void read_post_data(const JsonField& request, const EntrySource& source, Entry& entry);

// The entry has all else but its pieces. It gets the body that the origin sent, or `not_recorded`.
void read_content(const JsonField& response, const EntrySource& source, Entry& entry);

}  // namespace exec_server::recording
