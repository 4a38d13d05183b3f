// The input is WebSocket frames. They must read the same however they are split, and again once
// they are written anew.
#include <cstdlib>

#include "protocol/websocket_frames.h"

namespace {

using namespace exec_server;

std::string rewrite(std::string_view input, std::size_t step) {
  MessageReader reader(4096);
  std::string frames;
  for (std::size_t at = 0; at < input.size(); at += step) {
    for (std::string_view piece = input.substr(at, step); !piece.empty();) {
      const auto read = reader.read(piece);
      if (!read) return frames;
      const std::optional<WebSocketMessage>& message = *read;
      const bool is_kept = message && (message->opcode != Opcode::close || message->close_code > 0);
      if (is_kept) frames.append(frame_start(*message)).append(message->data);
    }
  }
  return frames;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string frames = rewrite(input, size);
  if (rewrite(input, 1) != frames || rewrite(frames, 2 + size % 61) != frames) std::abort();
  return 0;
}
