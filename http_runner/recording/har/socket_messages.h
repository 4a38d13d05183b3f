#pragma once

#include "http_runner/recording/import/content_reader.h"
#include "support/json/writer.h"

// `_webSocketMessages`, as Chrome, Playwright and mitmproxy have it.
namespace exec_server::recording {

// For an entry with status 101 that has all else. It gets its messages, or `not_recorded`.
void read_socket_messages(const JsonField& json, Entry& entry);

// Writes the member. A stable entry has no times.
void write_socket_messages(JsonWriter& json, const Entry& entry, bool is_stable);

}  // namespace exec_server::recording
