#pragma once

#include "http_runner/recording/replay/message_matcher.h"

namespace exec_server::recording {

// Plays the origin's side of a recorded WebSocket. `equals` are the entries with the same request.
std::unique_ptr<Transfer> play_socket(Player& player, MessageMatcher& matcher, const Answer& answer,
                                      Answers equals, const StageInput& input, Sink& sink);

}  // namespace exec_server::recording
