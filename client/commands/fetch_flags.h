#pragma once

#include "client/fetch/fetch_options.h"
#include "support/flags.h"

namespace exec_server::client {

void add_fetch_flags(Flags& flags, FetchOptions& options);

}  // namespace exec_server::client
