#pragma once

#include "protocol/request.h"

// A body can be searched for a credential only as plain bytes.
namespace exec_server {

// Cuts a request's Accept-Encoding down to what we decode.
void offer_only_decodable_codings(Headers& headers);

// Changes a request so that the body of its response comes up the chain as plain bytes.
void ask_for_plain_bytes(Request& request);

// Whether a response with these headers has a body that is not plain bytes.
bool is_still_encoded(const Headers& headers);

}  // namespace exec_server
