#pragma once

#include "client/commands/fetch_failure.h"
#include "client/commands/fetch_options.h"

namespace exec_server::client {

// The request that curl would make of these flags. It reads the files that they name, and at most
// `max_body_size` bytes of each.
Result<Request, FetchFailure> make_request(const FetchOptions& options, std::size_t max_body_size);

}  // namespace exec_server::client
