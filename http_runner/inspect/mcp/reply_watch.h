#pragma once

#include "http_runner/gather.h"

namespace exec_server::mcp {

// Each of these passes the response of `start_below` on as it is.

// Notes in the hop's report how its `count` calls have ended.
std::unique_ptr<Transfer> watch_replies(const StageInput& input, Sink& sink, std::size_t count,
                                        const StartBelow& start_below);

// For a GET. Has the judge cover each URL that the stream names as its endpoint, and adds the
// refusals of the calls that go there.
std::unique_ptr<Transfer> watch_for_endpoint(EventLoop& loop, const StageInput& input, Sink& sink,
                                             const StartBelow& start_below);

}  // namespace exec_server::mcp
