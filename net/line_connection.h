#pragma once

#include "net/wire.h"
#include "support/units.h"

namespace exec_server {

// A socket that carries one message on each line.
class LineConnection final : Wire::Observer {
 public:
  // A longer line than `max_size` ends it. Only `on_closed` may destroy it.
  LineConnection(EventLoop& loop, UniqueFd socket, std::size_t max_size,
                 std::function<void(std::string_view line)> on_line,
                 std::function<void()> on_closed);

  void send(std::string_view line);
  std::size_t unsent() const { return wire_.unsent(); }
  // After these, no more lines are read or sent.
  void finish();
  void abort();

 private:
  void on_read(std::size_t count) override;
  void on_sent() override;
  void on_closed(const std::string& /*reason*/) override { std::exchange(on_closed_, nullptr)(); }

  Wire wire_;
  std::size_t max_size_;
  std::function<void(std::string_view)> on_line_;
  std::function<void()> on_closed_;
  std::size_t searched_ = 0;  // of the input, for a line's end
  bool is_ending_ = false;
};

}  // namespace exec_server
