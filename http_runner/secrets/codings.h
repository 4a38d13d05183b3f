#pragma once

#include "protocol/headers.h"

// A body can be searched for a credential only as plain bytes.
namespace exec_server {

// Cuts a request's Accept-Encoding down to what we decode.
void offer_only_decodable_codings(Headers& headers);

// Whether a response with these headers has a body that is not plain bytes.
bool is_still_encoded(const Headers& headers);

}  // namespace exec_server
