#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tests/common/process.h"
#include "tests/common/websocket.h"

namespace exec_server::test {

enum class Transport { websocket, stdio, acp, rpc };

std::string transport_name(Transport transport);

// Moves whole messages over one transport. Destroying it is that transport's way of leaving.
class Channel {
 public:
  virtual ~Channel() = default;
  virtual void send(const std::string& message) = 0;
  // Nothing once the server has closed. Throws TimedOut.
  virtual std::optional<std::string> receive(Duration limit) = 0;
  virtual WebSocket* websocket() { return nullptr; }
};

// For every transport but stdio. Over /rpc, each message has a connection of its own.
std::unique_ptr<Channel> open_channel(Transport transport, const std::string& url,
                                      const ConnectOptions& options = {});

std::unique_ptr<Channel> open_stdio_channel(Process& server);

}  // namespace exec_server::test
