#include "net/fd_watch.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

namespace exec_server {

struct FdWatch::Impl {
  boost::asio::posix::stream_descriptor descriptor;
  std::function<void()> on_readable;
};

FdWatch::FdWatch(EventLoop& loop, int fd, std::function<void()> on_readable)
    : impl_(std::make_shared<Impl>(Impl{{loop.io(), fd}, std::move(on_readable)})) {}

FdWatch::~FdWatch() { impl_->descriptor.release(); }

void FdWatch::wait() {
  impl_->descriptor.async_wait(boost::asio::posix::descriptor_base::wait_read,
                               [impl = impl_](boost::system::error_code) {
                                 if (impl->descriptor.is_open()) impl->on_readable();
                               });
}

}  // namespace exec_server
