#include "net/line_connection.h"

#include "support/text.h"

namespace exec_server {

LineConnection::LineConnection(EventLoop& loop, UniqueFd socket, std::size_t max_size,
                               std::function<void(std::string_view)> on_line,
                               std::function<void()> on_closed)
    : wire_(loop, std::move(socket)),
      max_size_(max_size),
      on_line_(std::move(on_line)),
      on_closed_(std::move(on_closed)) {
  wire_.set_observer(*this);
  wire_.read();
}

void LineConnection::send(std::string_view line) {
  if (is_ending_) return;
  wire_.write(line);
  wire_.write("\n");
}

void LineConnection::finish() {
  if (!std::exchange(is_ending_, true)) wire_.finish();
}

void LineConnection::abort() {
  if (!std::exchange(is_ending_, true)) wire_.abort();
}

void LineConnection::on_read(std::size_t /*count*/) {
  while (!is_ending_) {
    const std::string_view input = wire_.input();
    const std::size_t end = input.find('\n', searched_);
    searched_ = end == std::string_view::npos ? input.size() : 0;
    if (std::min(end, input.size()) > max_size_) return abort();
    if (end == std::string_view::npos) return on_sent();
    const std::string line(trim(input.substr(0, end)));
    wire_.consume(end + 1);
    if (!line.empty()) on_line_(line);
  }
}

// A peer that does not read its answers is not heard either.
void LineConnection::on_sent() {
  if (!is_ending_ && unsent() < 4 * kMiB) wire_.read();
}

}  // namespace exec_server
