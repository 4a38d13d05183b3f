#include "exec_server/transport/stdio_connection.h"

#include <fmt/core.h>

#include "exec_server/transport/stdio_pumps.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr auto kEndOfInputGrace = std::chrono::seconds(10);

}  // namespace

StdioConnection::StdioConnection(Services& services, std::shared_ptr<Account> account,
                                 std::function<void()> on_gone)
    : services_(services),
      account_(std::move(account)),
      input_(services.loop, pump_stdin()),
      output_(services.loop, pump_stdout()),
      line_memory_(account_->memory()),
      outbox_(services.loop, *this, account_->memory()),
      grace_(services.loop, [this] { shut_down(); }),
      finish_if_done_(services.loop, [this] { finish_if_done(); }),
      session_(services, *account_, Session::Mode::negotiated,
               [this] { finish_if_done_.schedule(); }) {
  input_side_.read = [this] { take_input(); };
  input_side_.closed = [this] { on_input_ended(); };
  output_side_.sent = [this] { on_output_sent(); };
  output_side_.closed = std::move(on_gone);
  input_.set_observer(input_side_);
  output_.set_observer(output_side_);
  input_.read();
  output_.read();  // nothing comes but the end
}

void StdioConnection::write(Buffer message) {
  output_.write(std::move(message));
  output_.write("\n");
}

void StdioConnection::take_input() {
  // A client that does not read is not read either.
  while (!has_finished_ && !outbox_.is_overflowing()) {
    const std::string_view input = input_.input();
    if (input.empty()) return input_.read();
    const std::size_t end = input.find('\n');
    append_to_line(input.substr(0, end));
    input_.consume(end == std::string_view::npos ? input.size() : end + 1);
    if (end != std::string_view::npos) end_line();
  }
}

void StdioConnection::append_to_line(std::string_view bytes) {
  if (is_skipping_line_) return;
  line_.append(bytes);
  const std::size_t limit = services_.limits.max_message_size;
  const bool is_too_long = line_.size() - (line_.view().ends_with('\r') ? 1 : 0) > limit;
  if (!is_too_long && try_hold_inbound(line_memory_, line_.size())) return;
  const std::string cause =
      is_too_long ? fmt::format("the line passes --max-message-size ({})", format_size(limit))
                  : account_->out_of_memory().message;
  outbox_.send(invalid_message(session_.dialect(), nullptr, {cause}));
  line_ = Buffer();
  line_memory_.resize(0);
  is_skipping_line_ = true;
}

void StdioConnection::end_line() {
  line_memory_.resize(0);
  if (!trim(line_.view()).empty()) session_.receive(line_, outbox_);
  line_ = Buffer();
  is_skipping_line_ = false;
}

void StdioConnection::on_input_ended() {
  if (has_finished_) return;
  end_line();  // the last one may lack its newline
  grace_.start(kEndOfInputGrace);
  begin_drain();
}

void StdioConnection::on_output_sent() {
  outbox_.on_sent();
  take_input();
  finish_if_done();
}

void StdioConnection::begin_drain() {
  is_ending_ = true;
  finish_if_done_.schedule();
}

void StdioConnection::shut_down() {
  session_.abort_all(shutting_down());
  begin_drain();
}

void StdioConnection::finish_if_done() {
  if (!is_ending_ || !session_.is_idle() || unsent() > 0) return;
  has_finished_ = true;
  output_.end_writes();
}

}  // namespace exec_server
