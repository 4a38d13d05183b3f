#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/buffer.h"
#include "support/file.h"

namespace exec_server::bench {

// The least WebSocket client that both servers accept, made to cost next to nothing: frames are
// sent in batches and never copied. Any failure throws.
class WebSocket {
 public:
  // Connects to a port of 127.0.0.1.
  explicit WebSocket(std::uint16_t port);

  // A text frame whose mask is zero, so that its payload can be edited in place.
  static std::string frame(std::string_view payload);

  int fd() const { return socket_.get(); }

  // `bytes` must last until they have been sent.
  void queue(std::string& bytes) { outbox_.push_back({bytes.data(), bytes.size()}); }
  // Sends what the socket takes, and returns whether that was everything.
  bool flush();
  // Waits for one read, and reports each message that it completes.
  void receive(const std::function<void(std::string_view)>& on_message);

 private:
  void read_some();

  UniqueFd socket_;
  std::vector<iovec> outbox_;
  Buffer inbox_;
  Buffer fragments_;
};

// Throws, with errno's text, if `result` is negative.
void check_system_call(std::int64_t result, std::string_view what);

}  // namespace exec_server::bench
