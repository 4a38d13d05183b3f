#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tests/common/http_client.h"

namespace exec_server::test {

enum class Opcode : std::uint8_t {
  continuation = 0,
  text = 1,
  binary = 2,
  close = 8,
  ping = 9,
  pong = 10,
};

struct WebSocketFrame {
  Opcode opcode = Opcode::text;
  std::string payload;
  bool fin = true;
  bool masked = true;
  std::uint8_t reserved_bits = 0;

  std::string encode() const;
};

struct CloseFrame {
  int code = 0;
  std::string reason;

  WebSocketFrame frame() const;
};

// How to reach a server, beyond its URL.
struct ConnectOptions {
  Fields headers;
  std::string ca_file;
  std::string target;  // Of the upgrade request, if not the URL's.
};

// A client that can break the rules of RFC 6455, and that reads only when it is asked to.
class WebSocket {
 public:
  // A refusal does not throw: see handshake().
  explicit WebSocket(const std::string& url, const ConnectOptions& options = {});

  // The answer to the upgrade request.
  const HttpResponse& handshake() const { return handshake_; }

  void send(const WebSocketFrame& frame) { stream().write(frame.encode()); }
  void send_text(std::string text) { send({Opcode::text, std::move(text)}); }

  WebSocketFrame read_frame(Duration limit = patience);
  // The next whole message, answering pings on the way; nothing once the server has closed.
  std::optional<std::string> receive(Duration limit = patience);
  // Discards messages up to the server's Close frame. Throws Closed if it left without one.
  CloseFrame wait_for_close(Duration limit = patience);

  ByteStream& stream() { return http_.stream(); }

 private:
  void reply_if_possible(const WebSocketFrame& frame);

  HttpClient http_;
  HttpResponse handshake_;
  std::optional<CloseFrame> close_;
};

}  // namespace exec_server::test
