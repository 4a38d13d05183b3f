#include "net/dialer.h"

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>

#include <deque>

#include "protocol/ip_address.h"

namespace exec_server {

namespace asio = boost::asio;
using boost::system::error_code;

// Pending operations share it, so it may outlive the Dialer.
class Dialer::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(EventLoop& loop, OnDone on_done)
      : resolver_(loop.io()), socket_(loop.io()), on_done_(std::move(on_done)) {}

  void start(const std::string& socket_path, const Url& url) {
    const auto self = shared_from_this();
    if (!socket_path.empty()) {
      addresses_.emplace_back(asio::local::stream_protocol::endpoint(socket_path));
    } else if (const auto ip = IpAddress::parse(url.host)) {
      addresses_.emplace_back(
          asio::ip::tcp::endpoint(asio::ip::make_address(ip->to_string()), url.port));
    } else {
      return resolver_.async_resolve(url.host, std::to_string(url.port),
                                     [self](error_code error, const Resolver::results_type& found) {
                                       for (const auto& entry : found) {
                                         self->addresses_.emplace_back(entry.endpoint());
                                       }
                                       self->try_next(error.message());
                                     });
    }
    asio::post(socket_.get_executor(), [self] { self->try_next(""); });
  }

  void give_up() {
    on_done_ = nullptr;
    resolver_.cancel();
    close();
  }

 private:
  using Protocol = asio::generic::stream_protocol;
  using Resolver = asio::ip::basic_resolver<asio::ip::tcp, asio::io_context::executor_type>;

  void try_next(std::string last_failure) {
    while (on_done_ && !addresses_.empty()) {
      close();
      const Protocol::endpoint address = addresses_.front();
      addresses_.pop_front();
      // Asio's own sockets would be inherited by every child process of our host.
      UniqueFd fd(::socket(address.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
      error_code error(errno, boost::system::system_category());
      if (fd) socket_.assign(address.protocol(), fd.get(), error);
      if (socket_.is_open()) {
        fd.release();
        return socket_.async_connect(
            address, [self = shared_from_this()](error_code result) { self->after(result); });
      }
      last_failure = error.message();
    }
    if (on_done_) std::exchange(on_done_, nullptr)(Error{std::move(last_failure)});
  }

  void after(error_code error) {
    if (!on_done_) return;
    if (error) return try_next(error.message());
    std::exchange(on_done_, nullptr)(UniqueFd(socket_.release()));
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
  }

  Resolver resolver_;
  asio::basic_stream_socket<Protocol, asio::io_context::executor_type> socket_;
  std::deque<Protocol::endpoint> addresses_;
  OnDone on_done_;
};

Dialer::Dialer(EventLoop& loop, const std::string& socket_path, const Url& url, OnDone on_done)
    : impl_(std::make_shared<Impl>(loop, std::move(on_done))) {
  impl_->start(socket_path, url);
}

Dialer::~Dialer() { impl_->give_up(); }

}  // namespace exec_server
