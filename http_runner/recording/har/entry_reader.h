#pragma once

#include "http_runner/recording/import/content_reader.h"

namespace exec_server::recording {

// Reads an entry as we, another tool or a person wrote it. Gives nothing for one that is not an
// HTTP exchange, and throws ConfigError, naming the field, for a broken one.
std::optional<Entry> read_entry(const JsonField& json, const EntrySource& source);

}  // namespace exec_server::recording
