#pragma once

#include "client/fetch/fetch_body.h"
#include "client/fetch/fetch_options.h"

namespace exec_server::client {

// Adds the fields of -F and --form-string to `body`, and returns the boundary between them.
Result<std::string, FetchFailure> add_multipart_form(const std::vector<FetchOptions::Data>& fields,
                                                     FetchBody& body);

}  // namespace exec_server::client
