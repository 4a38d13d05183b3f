#pragma once

#include "http_runner/recording/entry.h"

namespace exec_server::recording {

// The entry's 101, as an answer to this caller's key and subprotocols.
ResponseHead accept_again(const Entry& entry, const Request& request);

}  // namespace exec_server::recording
