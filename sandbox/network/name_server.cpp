#include "sandbox/network/name_server.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

namespace exec_server::client {
namespace {

constexpr int kMaxQuestionsPerTurn = 64;
constexpr std::size_t kQuestionReadSize = 4096;

}  // namespace

UdpNameServer::UdpNameServer(EventLoop& loop, NameBook& names, UniqueFd socket)
    : names_(names), socket_(std::move(socket)), watch_(loop, socket_.get(), [this] {
        for (int count = 0; count < kMaxQuestionsPerTurn && answer_one(); ++count) {
        }
        watch_.wait();
      }) {
  const int on = 1;
  ::setsockopt(socket_.get(), IPPROTO_IP, IP_PKTINFO, &on, sizeof on);
  watch_.wait();
}

bool UdpNameServer::answer_one() {
  std::array<char, kQuestionReadSize> query{};
  iovec bytes{query.data(), query.size()};
  sockaddr_in asker{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in_pktinfo))> destination{};
  msghdr packet{.msg_name = &asker,
                .msg_namelen = sizeof asker,
                .msg_iov = &bytes,
                .msg_iovlen = 1,
                .msg_control = destination.data(),
                .msg_controllen = destination.size()};
  const ssize_t size = ::recvmsg(socket_.get(), &packet, 0);
  if (size < 0) return false;
  if (auto reply = names_.answer({query.data(), static_cast<std::size_t>(size)})) {
    // Passing the destination back makes the reply come from whichever server was asked.
    bytes = {reply->data(), reply->size()};
    ::sendmsg(socket_.get(), &packet, 0);
  }
  return true;
}

TcpNameServer::TcpNameServer(EventLoop& loop, NameBook& names, UniqueFd listening)
    : names_(names),
      listener_(loop, std::move(listening), [this, &loop](UniqueFd socket, bool is_last_resort) {
        if (!is_last_resort) accept(loop, std::move(socket));
      }) {}

void TcpNameServer::accept(EventLoop& loop, UniqueFd socket) {
  if (askers_.size() == kMaxConnections) askers_.pop_front();
  const auto asker = askers_.emplace(askers_.end(), names_, std::move(socket));
  asker->watch
      .emplace(loop, asker->socket.get(),
               [this, asker] {
                 if (!answer_some(*asker)) askers_.erase(asker);
               })
      .wait();
}

// One who leaves a socket's worth of replies unread is cut off.
bool TcpNameServer::answer_some(Asker& asker) {
  std::array<char, kQuestionReadSize> piece{};
  const ssize_t count = ::read(asker.socket.get(), piece.data(), piece.size());
  if (count == 0 || (count < 0 && errno != EAGAIN)) return false;
  std::string replies;
  const auto size = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  const bool is_open = asker.stream.answer({piece.data(), size}, replies);
  const ssize_t sent = ::send(asker.socket.get(), replies.data(), replies.size(), MSG_NOSIGNAL);
  if (!is_open || sent != ssize(replies)) return false;
  if (asker.watch) asker.watch->wait();
  return true;
}

}  // namespace exec_server::client
