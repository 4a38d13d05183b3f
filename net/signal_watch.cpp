#include "net/signal_watch.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

namespace exec_server {

struct SignalWatch::Impl : std::enable_shared_from_this<Impl> {
  Impl(EventLoop& loop, std::function<void(int)> handler)
      : set(loop.io()), on_signal(std::move(handler)) {}

  void wait() {
    set.async_wait([weak = weak_from_this()](boost::system::error_code error, int signal) {
      const auto self = weak.lock();
      if (!self || error) return;
      self->wait();
      self->on_signal(signal);
    });
  }

  boost::asio::signal_set set;
  std::function<void(int)> on_signal;
};

SignalWatch::SignalWatch(EventLoop& loop, std::initializer_list<int> signals,
                         std::function<void(int)> on_signal)
    : impl_(std::make_shared<Impl>(loop, std::move(on_signal))) {
  for (const int signal : signals) {
    impl_->set.add(signal);
  }
  impl_->wait();
}

SignalWatch::~SignalWatch() = default;

}  // namespace exec_server
