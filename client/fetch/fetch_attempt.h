#pragma once

#include "client/fetch/fetch_body.h"
#include "client/fetch/fetch_options.h"
#include "client/fetch/fetch_outcome.h"
#include "client/session/server_target.h"

namespace exec_server::client {

// What all attempts have in common.
struct FetchJob {
  const FetchOptions& options;
  ServerTarget target;
  Request request;
  FetchBody body;
  std::string output_path;
};

// Sends the request once, and writes the response out, unless `may_retry` and another attempt is
// called for. However it ends, the connection closes, which cancels the fetch.
FetchOutcome attempt_fetch(FetchJob& job, bool may_retry);

}  // namespace exec_server::client
