#pragma once

#include <optional>
#include <string>

#include "http_runner/recording/format/entry.h"
#include "support/json/field.h"

namespace exec_server::recording {

struct EntrySource {
  std::optional<std::string> folder;  // where attached bodies are, if they may be read
  bool has_escaped_bytes = false;     // see replace_lone_surrogates()
  bool is_by_hand = false;            // the file names no creator
  bool has_format_version = false;    // so its uploads are saved whole
};

// Reads an entry as we, another tool or a person wrote it. Gives nothing for one that is not an
// HTTP exchange, and throws ConfigError, naming the field, for a broken one.
std::optional<Entry> read_entry(const JsonField& json, const EntrySource& source);

}  // namespace exec_server::recording
