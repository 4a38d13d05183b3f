#pragma once

#include <cstdint>

#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server::mcp {

enum class ListSource : std::uint8_t {
  answer,  // the request asks for a list
  stream,  // a GET, whose event stream may resume such an answer
};

// Starts the hop on `next`, and takes the tools that the route's judge forbids out of its response.
std::unique_ptr<Transfer> start_filtered(EventLoop& loop, Stage& next, const StageInput& input,
                                         Sink& sink, ListSource source);

}  // namespace exec_server::mcp
