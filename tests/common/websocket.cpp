#include "tests/common/websocket.h"

#include <cstring>

#include "tests/common/sockets.h"

namespace exec_server::test {
namespace {

// The example of RFC 6455, section 1.3.
constexpr const char* sample_key = "dGhlIHNhbXBsZSBub25jZQ==";
constexpr const char* sample_accept = "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=";

void append_big_endian(std::string& out, std::uint64_t value, int bytes) {
  for (int shift = (bytes - 1) * 8; shift >= 0; shift -= 8) {
    out += static_cast<char>(value >> shift);
  }
}

std::uint64_t from_big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) {
    value = value << 8 | static_cast<std::uint8_t>(byte);
  }
  return value;
}

// Eight bytes at a time, because tests are built without optimisation.
void append_masked(std::string& out, const std::string& payload) {
  constexpr std::uint64_t mask = 0x37fa213d37fa213d;
  out.append(reinterpret_cast<const char*>(&mask), 4);
  const std::size_t start = out.size();
  out.append(payload).append(sizeof mask, '\0');
  const char* const end = out.data() + start + payload.size();
  for (char* at = out.data() + start; at < end; at += sizeof mask) {
    std::uint64_t word = 0;
    std::memcpy(&word, at, sizeof word);
    word ^= mask;
    std::memcpy(at, &word, sizeof word);
  }
  out.resize(start + payload.size());
}

}  // namespace

std::string WebSocketFrame::encode() const {
  std::string bytes;
  bytes += static_cast<char>((fin ? 0x80 : 0) | reserved_bits << 4 | static_cast<int>(opcode));
  const std::size_t size = payload.size();
  const std::size_t short_size = size < 126 ? size : size <= 0xffff ? 126 : 127;
  bytes += static_cast<char>((masked ? 0x80 : 0) | short_size);
  if (short_size >= 126) append_big_endian(bytes, size, short_size == 126 ? 2 : 8);
  if (!masked) return bytes + payload;
  append_masked(bytes, payload);
  return bytes;
}

WebSocketFrame CloseFrame::frame() const {
  std::string payload;
  append_big_endian(payload, static_cast<std::uint64_t>(code), 2);
  return {Opcode::close, payload + reason};
}

WebSocket::WebSocket(const std::string& url, const ConnectOptions& options)
    : http_(url, options.ca_file) {
  Fields headers = options.headers;
  headers.insert(headers.end(), {{"Connection", "Upgrade"},
                                 {"Upgrade", "websocket"},
                                 {"Sec-WebSocket-Version", "13"},
                                 {"Sec-WebSocket-Key", sample_key}});
  handshake_ = http_.get(options.target.empty() ? Endpoint(url).target : options.target, headers);
  if (handshake_.status == 101 && handshake_.header("sec-websocket-accept") != sample_accept) {
    throw std::runtime_error("the server's Sec-WebSocket-Accept is wrong");
  }
}

WebSocketFrame WebSocket::read_frame(Duration limit) {
  if (!stream().readable_within(limit)) throw TimedOut("a WebSocket frame");
  const std::uint64_t head = from_big_endian(stream().read_exactly(2));
  if ((head & 0x7080) != 0) throw std::runtime_error("the server set a mask or a reserved bit");
  std::uint64_t size = head & 0x7f;
  if (size >= 126) size = from_big_endian(stream().read_exactly(size == 126 ? 2 : 8));
  return {static_cast<Opcode>(head >> 8 & 0x0f), stream().read_exactly(size), (head & 0x8000) != 0,
          false};
}

std::optional<std::string> WebSocket::receive(Duration limit) {
  const TimePoint deadline = Clock::now() + limit;
  std::string message;
  for (bool begun = false; !close_;) {
    WebSocketFrame frame;
    try {
      frame = read_frame(begun ? patience : deadline - Clock::now());
    } catch (const Closed&) {
      break;
    }
    if (frame.opcode == Opcode::ping) {
      reply_if_possible({Opcode::pong, frame.payload});
    } else if (frame.opcode == Opcode::close) {
      const std::string code = frame.payload.substr(0, 2);
      close_ = {static_cast<int>(from_big_endian(code)), frame.payload.substr(code.size())};
      reply_if_possible({Opcode::close, code});
    } else if (frame.opcode != Opcode::pong) {
      if (frame.opcode != (begun ? Opcode::continuation : Opcode::text)) {
        throw std::runtime_error("the server sent a binary or misplaced frame");
      }
      begun = true;
      message += frame.payload;
      if (frame.fin) return message;
    }
  }
  return std::nullopt;
}

CloseFrame WebSocket::wait_for_close(Duration limit) {
  const TimePoint deadline = Clock::now() + limit;
  while (receive(deadline - Clock::now())) {
  }
  if (!close_) throw Closed("the server left without a Close frame");
  return *close_;
}

void WebSocket::reply_if_possible(const WebSocketFrame& frame) {
  try {
    send(frame);
  } catch (const Closed&) {
    // What the server sent before it left is still to be read.
  }
}

}  // namespace exec_server::test
