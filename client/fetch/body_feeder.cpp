#include "client/fetch/body_feeder.h"

#include <poll.h>
#include <sys/epoll.h>

namespace exec_server::client {

BodyFeeder::BodyFeeder(EventLoop& loop, FetchBody& body, OnPiece on_piece)
    : loop_(loop), body_(body), on_piece_(std::move(on_piece)), step_(loop, [this] { step(); }) {}

void BodyFeeder::step() {
  pollfd input{body_.pipe(), POLLIN, 0};
  if (input.fd < 0 || ::poll(&input, 1, 0) != 0) {
    if (on_piece_(body_.has_ended() ? std::string() : body_.read())) resume();
    return;
  }
  // By way of a poller of our own, because the loop would make the pipe non-blocking for every
  // process that shares it.
  if (!watch_) {
    poller_.reset(::epoll_create1(EPOLL_CLOEXEC));
    watch_.emplace(loop_, poller_.get(), [this] {
      epoll_event fired{};
      ::epoll_wait(poller_.get(), &fired, 1, 0);
      resume();
    });
  }
  epoll_event wanted{.events = EPOLLIN | EPOLLONESHOT};
  if (::epoll_ctl(poller_.get(), EPOLL_CTL_MOD, input.fd, &wanted) != 0) {
    ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, input.fd, &wanted);
  }
  watch_->wait();
}

}  // namespace exec_server::client
