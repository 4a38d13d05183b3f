#pragma once

#include <memory>
#include <string>

#include "net/wire.h"
#include "protocol/headers.h"

namespace exec_server {

enum class CloseCode : std::uint16_t {
  normal = 1000,
  going_away = 1001,
  policy_violation = 1008,
  too_big = 1009,
  try_again_later = 1013,
};

// Whole messages over a wire, in either role. Beast does the protocol and stays in this one
// source file.
class WebSocket {
 public:
  // Called from the loop only. Only on_closed() may destroy the WebSocket.
  class Observer {
   public:
    virtual void on_open() {}
    // A message has `size` bytes so far, and will have at least `announced`. close() refuses it.
    virtual void on_receiving(std::size_t /*size*/, std::size_t /*announced*/) {}
    virtual void on_message(Buffer& message) = 0;
    virtual void on_ping() {}  // its pong adds to unsent()
    virtual void on_sent() {}
    // Either side has ended the conversation, other than by our own close(): no more messages
    // come or go.
    virtual void on_ended(const std::string& reason) = 0;
    // The last call: the socket is closed.
    virtual void on_closed() = 0;

   protected:
    ~Observer() = default;
  };

  WebSocket(EventLoop& loop, std::unique_ptr<Wire> wire, Observer& observer);
  ~WebSocket();

  // As server: answers an upgrade request that the caller has read and checked, with `headers`.
  void accept(const std::string& key, const Headers& headers);
  // As client. A refusal ends with the status and the start of the body as the reason.
  void connect(const std::string& host, const std::string& target, const Headers& headers);

  // These are for after on_open(), and do nothing once the conversation has ended.
  void send(Buffer text);
  void ping();
  void close(CloseCode code, std::string_view reason);

  std::size_t unsent() const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace exec_server
