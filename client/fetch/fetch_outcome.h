#pragma once

#include "client/fetch/fetch_failure.h"
#include "protocol/headers.h"
#include "support/clock.h"

namespace exec_server::client {

// What one attempt came to.
struct FetchOutcome {
  std::optional<FetchFailure> failure;
  std::optional<Duration> retry_after;  // set if it is to be tried again; zero for the usual delay
  int status = 0;
  Headers headers;
  std::string url;  // after redirects
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  Duration time_to_head{};
  Duration total_time{};
};

// Prints -w's `format`, with the variables that curl has for these facts.
void write_out(std::string_view format, const FetchOutcome& outcome, const Request& request,
               const std::string& output_path, std::size_t retries);

}  // namespace exec_server::client
