#pragma once

#include "http_runner/relay.h"
#include "net/event_loop.h"

namespace exec_server {

using StartBelow = std::function<std::unique_ptr<Transfer>(const StageInput& input, Sink& sink)>;

// How much of a body to gather.
struct Appetite {
  std::size_t limit = 0;
  // For a stage that needs only the start. It is given each piece in turn.
  std::function<bool(std::string_view piece)> is_enough;
};

// For a stage that needs all of a request's body: calls `next` once it is there, or once it has
// passed `limit`, and is then the transfer that `next` made. A whole body goes on at once, with no
// copy, whatever its size. So do the raw bytes of an upgrade or a tunnel, which are never whole.
// If the body that `next` gets still has a source, what was gathered is available there.
std::unique_ptr<Transfer> gather_body(EventLoop& loop, const StageInput& input, Sink& sink,
                                      Appetite appetite, StartBelow next);

}  // namespace exec_server
