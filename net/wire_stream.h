#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/bind_handler.hpp>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/core/role.hpp>

#include <functional>

#include "net/wire.h"

namespace exec_server {

// A Wire as the stream under Beast's WebSocket. Every write completes whole and at once, which is
// why synchronous writes may be mixed with a pending asynchronous read.
class WireStream {
 public:
  using executor_type = boost::asio::io_context::executor_type;
  using ErrorCode = boost::system::error_code;

  WireStream(EventLoop& loop, std::unique_ptr<Wire> wire)
      : executor_(loop.io().get_executor()),
        continuations_(loop.continuations().get_executor()),
        wire_(std::move(wire)) {}

  executor_type get_executor() const { return executor_; }
  executor_type continuations() const { return continuations_; }
  Wire* wire() const { return wire_.get(); }

  // Bytes of this buffer are queued without a copy when Beast writes them.
  void lend(std::shared_ptr<const Buffer> buffer) { lent_ = std::move(buffer); }

  // Sees the start of each write, and returns false to drop it.
  std::function<bool(std::string_view)> filter;

  void close() {
    wire_.reset();
    if (reader_) complete(std::exchange(reader_, {}), boost::asio::error::operation_aborted, 0);
  }

  // To be called from the wire's observer.
  void on_read(std::size_t count) {
    if (!reader_) return;
    if (!is_reading_direct_) count = take_input();
    std::exchange(reader_, {})(ErrorCode(), count);
  }

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    if (!wire_) return complete(std::forward<Handler>(handler), boost::asio::error::eof, 0);
    target_ = {};
    for (const auto buffer : boost::beast::buffers_range_ref(buffers)) {
      if (target_.empty()) target_ = {static_cast<char*>(buffer.data()), buffer.size()};
    }
    if (target_.empty() || !wire_->input().empty()) {
      return complete(std::forward<Handler>(handler), {}, take_input());
    }
    // Shared because it cannot be copied. Boost 1.81's any_completion_handler crashes when moved.
    reader_ = [owned = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler))](
                  ErrorCode error, std::size_t count) { (*owned)(error, count); };
    // Beast reads ahead only 1,536 bytes, so small reads go through the wire's larger buffer.
    is_reading_direct_ = target_.size() >= Wire::kCopyLimit && wire_->try_read_into(target_);
    if (!is_reading_direct_) wire_->read();
  }

  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    complete(std::forward<Handler>(handler), {}, write_some(buffers));
  }

  template <typename Buffers>
  std::size_t write_some(const Buffers& buffers) {
    std::size_t total = 0;
    bool is_kept = wire_ != nullptr;
    for (const auto buffer : boost::beast::buffers_range_ref(buffers)) {
      const std::string_view bytes(static_cast<const char*>(buffer.data()), buffer.size());
      if (total == 0 && is_kept && filter) is_kept = filter(bytes);
      if (is_kept) wire_->write(bytes, is_lent(bytes) ? lent_ : nullptr);
      total += bytes.size();
    }
    return total;
  }

  template <typename Buffers>
  std::size_t write_some(const Buffers& buffers, ErrorCode& error) {
    error = {};
    return write_some(buffers);
  }

  // Beast demands that these exist before it allows a synchronous write. Nothing calls them.
  template <typename Buffers>
  std::size_t read_some(const Buffers&);
  template <typename Buffers>
  std::size_t read_some(const Buffers&, ErrorCode&);

  // The WebSocket finishes the wire itself, once Beast has reported how the session ended.
  template <typename Handler>
  friend void async_teardown(boost::beast::role_type, WireStream& stream, Handler&& handler) {
    boost::asio::post(stream.executor_, boost::beast::bind_front_handler(
                                            std::forward<Handler>(handler), ErrorCode()));
  }
  friend void beast_close_socket(WireStream& stream) { stream.close(); }

 private:
  template <typename Handler>
  void complete(Handler&& handler, ErrorCode error, std::size_t count) {
    boost::asio::post(continuations_, [handler = std::forward<Handler>(handler), error,
                                       count]() mutable { handler(error, count); });
  }

  std::size_t take_input() {
    const std::size_t count = wire_->input().copy(target_.data(), target_.size());
    wire_->consume(count);
    return count;
  }

  bool is_lent(std::string_view bytes) const {
    const std::less<> before;
    return lent_ && !before(bytes.data(), lent_->data()) &&
           before(bytes.data(), lent_->data() + lent_->size());
  }

  executor_type executor_;
  executor_type continuations_;
  std::unique_ptr<Wire> wire_;
  std::shared_ptr<const Buffer> lent_;
  std::function<void(ErrorCode, std::size_t)> reader_;
  std::span<char> target_;
  bool is_reading_direct_ = false;
};

}  // namespace exec_server
