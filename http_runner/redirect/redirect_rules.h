#pragma once

#include <optional>

#include "protocol/failure.h"
#include "protocol/request.h"

namespace exec_server {

// The request that follows `response`, or nothing if that response is the result.
Result<std::optional<Request>, Failure> next_hop(const Request& request,
                                                 const ResponseHead& response);

// The names of the headers that look like credentials, and that `next` has lost.
std::vector<std::string> dropped_credentials(const Request& request, const Request& next);

}  // namespace exec_server
