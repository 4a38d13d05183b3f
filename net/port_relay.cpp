#include "net/port_relay.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>

#include <array>

#include "support/units.h"

namespace exec_server {

// Two joined connections. A half-close passes through, and a failure resets both.
class PortRelay::Pair : public std::enable_shared_from_this<Pair> {
 public:
  Pair(PortRelay& relay, UniqueFd accepted, std::uint16_t port, Direction direction)
      : relay_(relay),
        port_(port),
        inside_(relay.loop_.io()),
        outside_(relay.loop_.io()),
        dialled_(direction == Direction::inwards ? inside_ : outside_) {
    adopt(&dialled_ == &inside_ ? outside_ : inside_, std::move(accepted), Tcp::v4());
  }

  void start(std::list<std::shared_ptr<Pair>>::iterator place) {
    place_ = place;
    dial(boost::asio::ip::address_v4::loopback());
  }

  bool has_output() const { return !inside_.has_ended; }

 private:
  using Tcp = boost::asio::ip::tcp;
  using ErrorCode = boost::system::error_code;

  struct End {
    explicit End(boost::asio::io_context& io) : socket(io) {}

    Tcp::socket socket;
    std::array<char, 32 * kKiB> piece{};
    bool has_ended = false;
  };

  static void adopt(End& end, UniqueFd socket, Tcp protocol) {
    ErrorCode error;
    end.socket.close(error);
    end.socket.assign(protocol, socket.get(), error);
    if (!error) socket.release();
    end.socket.set_option(Tcp::no_delay(true), error);
    // Until it has been given the whole stream, so that however we end, a part never looks whole.
    set_reset_on_close(end, true);
  }

  // Not through Asio, which takes the option back when it destroys a socket.
  static void set_reset_on_close(End& end, bool is_on) {
    const linger setting{.l_onoff = is_on ? 1 : 0, .l_linger = 0};
    ::setsockopt(end.socket.native_handle(), SOL_SOCKET, SO_LINGER, &setting, sizeof setting);
  }

  // A handler that does nothing once this pair has gone.
  template <typename Handler>
  auto while_alive(Handler handler) {
    return [weak = weak_from_this(), handler](auto... results) {
      if (const auto self = weak.lock()) handler(results...);
    };
  }

  // A server on "localhost" may have taken either of its addresses.
  void dial(const boost::asio::ip::address& address) {
    const Tcp::endpoint target(address, port_);
    const int domain = target.protocol().family();
    UniqueFd socket = &dialled_ == &inside_
                          ? relay_.make_inside_socket_(domain)
                          : UniqueFd(::socket(domain, SOCK_STREAM | SOCK_CLOEXEC, 0));
    adopt(dialled_, std::move(socket), target.protocol());
    // Asio would open a socket of its own, which is on the wrong side.
    if (!dialled_.socket.is_open()) return abort();
    dialled_.socket.async_connect(
        target, while_alive([this, address](ErrorCode error) {
          if (error)
            return address.is_v4() ? dial(boost::asio::ip::address_v6::loopback()) : abort();
          copy(inside_, outside_);
          copy(outside_, inside_);
        }));
  }

  void copy(End& from, End& to) {
    const auto on_written = while_alive(
        [this, &from, &to](ErrorCode error, std::size_t) { error ? abort() : copy(from, to); });
    const auto on_read = [this, &from, &to, on_written](ErrorCode error, std::size_t count) {
      if (error == boost::asio::error::eof) return pass_end(from, to);
      if (error) return abort();
      boost::asio::async_write(to.socket, boost::asio::buffer(from.piece, count), on_written);
    };
    from.socket.async_read_some(boost::asio::buffer(from.piece), while_alive(on_read));
  }

  void pass_end(End& from, End& to) {
    ErrorCode ignored;
    to.socket.shutdown(Tcp::socket::shutdown_send, ignored);
    set_reset_on_close(to, false);
    from.has_ended = true;
    if (to.has_ended) relay_.pairs_.erase(place_);
  }

  void abort() {
    for (End* end : {&inside_, &outside_}) {
      set_reset_on_close(*end, true);
    }
    relay_.pairs_.erase(place_);
  }

  PortRelay& relay_;
  std::uint16_t port_;
  End inside_;
  End outside_;
  End& dialled_;
  std::list<std::shared_ptr<Pair>>::iterator place_;
};

PortRelay::PortRelay(EventLoop& loop, MakeInsideSocket make_inside_socket)
    : loop_(loop), make_inside_socket_(std::move(make_inside_socket)) {}

PortRelay::~PortRelay() = default;

void PortRelay::listen(UniqueFd listening, std::uint16_t port, Direction direction) {
  const auto accept = [this, port, direction](UniqueFd socket, bool is_last_resort) {
    if (is_last_resort || pairs_.size() >= kMaxConnections) return;
    const auto pair = std::make_shared<Pair>(*this, std::move(socket), port, direction);
    pair->start(pairs_.insert(pairs_.end(), pair));
  };
  listeners_.emplace_back(loop_, std::move(listening), accept);
}

bool PortRelay::has_output() const { return std::ranges::any_of(pairs_, &Pair::has_output); }

}  // namespace exec_server
