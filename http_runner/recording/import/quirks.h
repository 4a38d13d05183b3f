#pragma once

#include "http_runner/recording/entry.h"
#include "support/json/field.h"

// What other tools write differently from us, apart from bodies.
namespace exec_server::recording {

// Whether an entry whose URL has this `scheme` is a browser's own business, and no mistake.
bool has_browsers_scheme(const JsonField& entry, std::string_view scheme);

void add_header_values(Headers& headers, const std::string& name, const JsonField& json,
                       bool will_be_served);

// HAR has fields that repeat a header, and a stub may give only the field.
void add_missing_headers(const JsonField& response, ResponseHead& head);

// Other tools give status 0 or -1, and at best their own words for the cause.
void read_foreign_failure(const JsonField& response, Entry& entry);

// Where a file does not mark bytes, a Location in Latin-1 reads like one in UTF-8. The entry of the
// next hop shows which it was.
void restore_latin1_locations(std::vector<Entry>& entries);

}  // namespace exec_server::recording
