#include "protocol/websocket_frames.h"

#include <utility>

#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr unsigned kLongestShortFrame = 125;
constexpr std::size_t kMaskSize = 4;

unsigned byte_at(std::string_view bytes, std::size_t at) {
  return static_cast<unsigned char>(bytes[at]);
}

std::uint64_t read_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) {
    number = number << 8U | static_cast<unsigned char>(byte);
  }
  return number;
}

void append_big_endian(std::string& out, std::uint64_t number, unsigned size) {
  while (size-- > 0) {
    out += static_cast<char>(number >> (8 * size));
  }
}

bool has_mask(std::string_view head) { return (byte_at(head, 1) & 0x80U) != 0; }

// How many bytes after the first two give the frame's size.
std::size_t size_of_length(std::string_view head) {
  const unsigned code = byte_at(head, 1) & 0x7FU;
  return code <= kLongestShortFrame ? 0 : code == kLongestShortFrame + 1 ? 2 : 8;
}

}  // namespace

bool FrameHead::gather(std::string_view& bytes, std::string& head) {
  while (true) {
    const std::size_t whole =
        head.size() < 2 ? 2 : 2 + size_of_length(head) + (has_mask(head) ? kMaskSize : 0);
    if (head.size() == whole || bytes.empty()) return head.size() == whole;
    const std::string_view part = bytes.substr(0, whole - head.size());
    head += part;
    bytes.remove_prefix(part.size());
  }
}

Result<FrameHead> FrameHead::read(std::string_view head, bool is_in_fragments) {
  const unsigned first = byte_at(head, 0);
  const FrameHead frame{first & 0xFU, first >= 0x80,
                        size_of_length(head) == 0
                            ? byte_at(head, 1) & 0x7FU
                            : read_big_endian(head.substr(2, size_of_length(head))),
                        has_mask(head)};
  if ((first & 0x70U) != 0) return Error{"a frame is compressed, or uses another extension"};
  const bool is_valid = frame.is_control()
                            ? frame.code <= 10 && frame.is_final && frame.size <= kLongestShortFrame
                            : frame.code <= 2 && (frame.code == 0) == is_in_fragments;
  if (!is_valid) return Error{"its bytes are not WebSocket frames"};
  return frame;
}

std::string FrameHead::write() const {
  const unsigned length_size = size <= kLongestShortFrame ? 0 : size <= UINT16_MAX ? 2 : 8;
  std::string head(1, static_cast<char>((is_final ? 0x80U : 0) | code));
  head += static_cast<char>(length_size == 0 ? size : length_size == 2 ? 126 : 127);
  append_big_endian(head, size, length_size);
  return head;
}

Result<std::optional<WebSocketMessage>> MessageReader::read(std::string_view& bytes) {
  const auto take = [&](std::uint64_t count) {
    const std::string_view part = bytes.substr(0, count);
    bytes.remove_prefix(part.size());
    return part;
  };
  while (!bytes.empty()) {
    if (!has_head_) {
      if (!FrameHead::gather(bytes, head_)) break;
      if (auto error = begin_frame()) return std::move(*error);
    }
    std::string& target = frame_.is_control() ? control_ : data_;
    const std::size_t start = target.size();
    target += take(frame_.size - taken_);
    if (frame_.is_masked) {
      const char* mask = head_.data() + head_.size() - kMaskSize;
      for (std::size_t i = start; i < target.size(); ++i) {
        target[i] = static_cast<char>(target[i] ^ mask[(taken_ + i - start) % kMaskSize]);
      }
    }
    taken_ += target.size() - start;
    if (taken_ < frame_.size) break;
    if (auto message = end_frame(); !message || *message) return message;
  }
  return std::optional<WebSocketMessage>();
}

std::optional<Error> MessageReader::begin_frame() {
  has_head_ = true;
  taken_ = 0;
  const auto frame = FrameHead::read(head_, opcode_.has_value());
  if (!frame) return frame.error();
  frame_ = *frame;
  if (frame_.is_control()) return std::nullopt;
  if (frame_.code != 0) opcode_ = static_cast<Opcode>(frame_.code);
  if (frame_.size <= max_size_ - data_.size()) return std::nullopt;
  return Error{"a message is larger than the limit of " + format_size(max_size_)};
}

Result<std::optional<WebSocketMessage>> MessageReader::end_frame() {
  WebSocketMessage message;
  if (frame_.is_control()) {
    message = {static_cast<Opcode>(frame_.code), std::exchange(control_, {})};
  } else if (frame_.is_final) {
    message = {std::exchange(opcode_, {}).value_or(Opcode::binary), std::exchange(data_, {})};
  }
  head_.clear();
  has_head_ = false;
  if (!frame_.is_final) return std::optional<WebSocketMessage>();
  if (message.opcode == Opcode::close) {
    message.close_code = static_cast<std::uint16_t>(read_big_endian(message.data.substr(0, 2)));
    message.data.erase(0, 2);
  }
  const bool is_text = message.opcode == Opcode::text || message.opcode == Opcode::close;
  if (is_text && !is_utf8(message.data)) return Error{"a text message is not UTF-8"};
  return std::optional(std::move(message));
}

std::string frame_start(const WebSocketMessage& message) {
  const std::size_t size = message.data.size() + (message.close_code != 0 ? 2 : 0);
  std::string start = FrameHead{static_cast<unsigned>(message.opcode), true, size}.write();
  if (message.close_code != 0) append_big_endian(start, message.close_code, 2);
  return start;
}

}  // namespace exec_server
