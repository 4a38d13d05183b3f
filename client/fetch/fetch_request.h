#pragma once

#include "client/fetch/fetch_body.h"
#include "client/fetch/fetch_options.h"

namespace exec_server::client {

// The request that curl would make of these flags, less its body, whose parts go into `body`.
Result<Request, FetchFailure> make_request(const FetchOptions& options, FetchBody& body);

// The file for -o or -O, or empty for stdout.
Result<std::string, FetchFailure> output_path(const FetchOptions& options, const Request& request);

}  // namespace exec_server::client
