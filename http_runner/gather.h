#pragma once

#include "http_runner/relay.h"
#include "net/event_loop.h"

namespace exec_server {

// If the body of `input.request` still has a source, that starts again at the first byte.
using AfterGathering =
    std::function<std::unique_ptr<Transfer>(const StageInput& input, Sink& sink)>;

// For a stage that needs all of a request's body: calls `next` once it is there, or once it has
// passed `limit`, and is then the transfer that `next` made. A whole body goes on at once, with no
// copy, whatever its size. So do the raw bytes of an upgrade or a tunnel, which are never whole.
std::unique_ptr<Transfer> gather_body(EventLoop& loop, const StageInput& input, Sink& sink,
                                      std::size_t limit, AfterGathering next);

}  // namespace exec_server
