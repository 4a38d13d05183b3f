#pragma once

#include <array>

#include "http_runner/recording/entry.h"

namespace exec_server::recording {

// Turns the bytes of a WebSocket into the messages that are worth recording. No I/O.
class Transcript {
 public:
  explicit Transcript(std::size_t max_message_size)
      : readers_{MessageReader(max_message_size), MessageReader(max_message_size)} {}

  // Appends the messages that these bytes complete.
  std::optional<Error> read(bool is_sent, std::string_view bytes,
                            std::vector<RecordedMessage>& messages) {
    while (!bytes.empty()) {
      auto found = readers_.at(is_sent ? 1 : 0).read(bytes);
      if (!found) return found.error();
      std::optional<WebSocketMessage>& message = *found;
      if (message && is_kept(is_sent, message->opcode))
        messages.push_back({std::move(*message), is_sent});
    }
    return std::nullopt;
  }

  bool is_closed() const { return is_closed_; }
  std::size_t memory_size() const { return readers_[0].memory_size() + readers_[1].memory_size(); }

 private:
  // Replay answers pings and a close by itself, and whether those answers came in time is chance.
  bool is_kept(bool is_sent, Opcode opcode) {
    if (opcode == Opcode::close) return !std::exchange(is_closed_, true);
    return opcode != Opcode::ping && opcode != Opcode::pong && !(is_sent && is_closed_);
  }

  std::array<MessageReader, 2> readers_;
  bool is_closed_ = false;
};

}  // namespace exec_server::recording
