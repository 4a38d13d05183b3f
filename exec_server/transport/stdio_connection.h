#pragma once

#include "exec_server/session/session.h"
#include "exec_server/transport/connections.h"
#include "net/wire.h"

namespace exec_server {

// A session over standard input and output, one message a line.
class StdioConnection final : public Connection, Outlet {
 public:
  // `on_gone` is called when all has been written, or stdout has closed.
  StdioConnection(Services& services, std::shared_ptr<Account> account,
                  std::function<void()> on_gone);

  void begin_drain() override;
  void shut_down() override;
  bool is_working() const override { return true; }

 private:
  // Routes one wire's events.
  struct Side final : Wire::Observer {
    void on_read(std::size_t /*count*/) override { read(); }
    void on_sent() override { sent(); }
    void on_closed(const std::string& /*reason*/) override { closed(); }

    std::function<void()> read, sent, closed;
  };

  void write(Buffer message) override;
  std::size_t unsent() const override { return output_.unsent(); }

  void take_input();
  void append_to_line(std::string_view bytes);
  void end_line();
  void on_input_ended();
  void on_output_sent();
  void finish_if_done();

  Services& services_;
  std::shared_ptr<Account> account_;
  Side input_side_;
  Side output_side_;
  Wire input_;
  Wire output_;
  Buffer line_;
  Lease line_memory_;
  bool is_skipping_line_ = false;
  bool is_ending_ = false;
  bool has_finished_ = false;
  Outbox outbox_;
  Timer grace_;
  Deferred finish_if_done_;
  Session session_;
};

}  // namespace exec_server
