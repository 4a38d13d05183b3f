#pragma once

#include "cli/flags/flags.h"
#include "client/fetch/fetch_options.h"

namespace exec_server::client {

void add_fetch_flags(Flags& flags, FetchOptions& options);

}  // namespace exec_server::client
