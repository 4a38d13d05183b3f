#pragma once

#include "http_runner/recording/match/difference.h"

namespace exec_server::recording {

// Compares two WebSocket messages as it would two bodies. Nothing if they match.
std::optional<Difference> compare_messages(MatchRules rules, const WebSocketMessage& recorded,
                                           const WebSocketMessage& sent, const TextSet& secrets);

}  // namespace exec_server::recording
