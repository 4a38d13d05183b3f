#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/buffer.h"
#include "support/result.h"

// WebSocket frames (RFC 6455) in bytes that we pass on or stand in for, where Beast would have to
// be one end of the connection. No I/O, and no extensions.
namespace exec_server {

enum class Opcode : std::uint8_t { text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

struct WebSocketMessage {
  Opcode opcode = Opcode::text;
  std::string data;              // of a close, its reason
  std::uint16_t close_code = 0;  // 0 if it has none
};

struct FrameHead {
  // Moves bytes from the front of `bytes` to `head`. Returns whether that is then whole.
  static bool gather(std::string_view& bytes, std::string& head);
  static Result<FrameHead> read(std::string_view head, bool is_in_fragments);
  std::string write() const;  // as a server does
  bool is_control() const { return code >= 8; }

  unsigned code = 0;  // an Opcode, or 0 for a later fragment
  bool is_final = true;
  std::uint64_t size = 0;
  bool is_masked = false;
};

// Joins the frames that go one way into messages.
class MessageReader {
 public:
  explicit MessageReader(std::size_t max_size) : max_size_(max_size) {}

  // Takes bytes from the front of `bytes`, until a message is whole or none are left. After an
  // error it is of no more use.
  Result<std::optional<WebSocketMessage>> read(std::string_view& bytes);

  std::size_t memory_size() const { return data_.capacity(); }

 private:
  std::optional<Error> begin_frame();
  Result<std::optional<WebSocketMessage>> end_frame();

  std::size_t max_size_;
  std::string head_;  // of the frame at hand
  bool has_head_ = false;
  FrameHead frame_;
  std::uint64_t taken_ = 0;
  std::optional<Opcode> opcode_;  // of the message under way
  std::string data_;
  std::string control_;  // such a frame may come between the fragments of a message
};

// What a server sends in front of `message.data`, to make it one frame.
std::string frame_start(const WebSocketMessage& message);

}  // namespace exec_server
