#include "sandbox/process/control_channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "sandbox/system_call.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr std::size_t kMaxControlText = 64 * kKiB;

using ControlHead = std::array<int, 3>;

struct DescriptorSpace {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

}  // namespace

std::pair<ControlChannel, ControlChannel> ControlChannel::make_pair() {
  std::array<int, 2> ends{};
  must(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  std::pair<ControlChannel, ControlChannel> pair;
  pair.first.socket_.reset(ends[0]);
  pair.second.socket_.reset(ends[1]);
  return pair;
}

void ControlChannel::send(const ControlMessage& message) const {
  if (message.text.size() > kMaxControlText) {
    throw ConfigError("a variable or a path is longer than " + format_size(kMaxControlText));
  }
  ControlHead head{static_cast<int>(message.kind), message.number, message.detail};
  std::array<iovec, 2> parts{
      {{head.data(), sizeof head}, {const_cast<char*>(message.text.data()), message.text.size()}}};
  msghdr packet{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  DescriptorSpace space;
  if (message.descriptor) {
    packet.msg_control = space.bytes.data();
    packet.msg_controllen = space.bytes.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&packet);
    *rights = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    const int descriptor = message.descriptor.get();
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  }
  TEMP_FAILURE_RETRY(::sendmsg(socket_.get(), &packet, MSG_NOSIGNAL));
}

std::optional<ControlMessage> ControlChannel::receive() const {
  ControlHead head{};
  std::array<char, kMaxControlText> text;
  std::array<iovec, 2> parts{{{head.data(), sizeof head}, {text.data(), text.size()}}};
  DescriptorSpace space;
  msghdr packet{.msg_iov = parts.data(),
                .msg_iovlen = parts.size(),
                .msg_control = space.bytes.data(),
                .msg_controllen = space.bytes.size()};
  const ssize_t size = TEMP_FAILURE_RETRY(::recvmsg(socket_.get(), &packet, MSG_CMSG_CLOEXEC));
  if (size < static_cast<ssize_t>(sizeof head)) return std::nullopt;

  ControlMessage message{static_cast<ControlMessage::Kind>(head[0]), head[1], head[2]};
  message.text.assign(text.data(), static_cast<std::size_t>(size) - sizeof head);
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&packet)) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    message.descriptor.reset(descriptor);
  }
  return message;
}

bool ControlChannel::is_readable() const {
  pollfd readable{socket_.get(), POLLIN, 0};
  return ::poll(&readable, 1, 0) > 0;
}

}  // namespace exec_server::client
