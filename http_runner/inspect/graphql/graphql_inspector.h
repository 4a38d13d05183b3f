#pragma once

#include "http_runner/inspect/inspector.h"

namespace exec_server::graphql {

// Every document that a server could find in the request, in its URL or its body.
Intent read_request(const Request& request);

std::unique_ptr<Inspector> make_inspector();

}  // namespace exec_server::graphql
