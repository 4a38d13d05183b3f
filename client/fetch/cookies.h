#pragma once

#include <vector>

#include "client/fetch/fetch_failure.h"
#include "protocol/url.h"

namespace exec_server::client {

// The Cookie header for `url`. Each argument of -b is NAME=VALUE text, or the path of a cookie
// jar as curl and browsers' extensions write it.
Result<std::string, FetchFailure> cookie_header(const std::vector<std::string>& arguments,
                                                const Url& url);

}  // namespace exec_server::client
