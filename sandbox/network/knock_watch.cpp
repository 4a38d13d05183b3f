#include "sandbox/network/knock_watch.h"

#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "sandbox/system_call.h"

namespace exec_server::client {
namespace {

constexpr int kMaxKnocksPerTurn = 1024;
constexpr std::uint32_t kKnockSize = 64;  // the longest IP header, and the ports

}  // namespace

KnockWatch::KnockWatch(EventLoop& loop, UniqueFd socket, OnKnock on_knock)
    : socket_(std::move(socket)),
      on_knock_(std::move(on_knock)),
      watch_(loop, socket_.get(), [this] {
        take_waiting();
        watch_.wait();
      }) {
  std::array<sock_filter, 6> only_syn{{
      {BPF_LDX | BPF_B | BPF_MSH, 0, 0, 0},  // the length of the IP header
      {BPF_LD | BPF_B | BPF_IND, 0, 0, 13},  // TCP's flags
      {BPF_ALU | BPF_AND | BPF_K, 0, 0, TH_SYN | TH_ACK},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, TH_SYN},
      {BPF_RET | BPF_K, 0, 0, kKnockSize},
      {BPF_RET | BPF_K, 0, 0, 0},
  }};
  const sock_fprog filter{only_syn.size(), only_syn.data()};
  must(::setsockopt(socket_.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter),
       "watch the sandbox's connections");
  watch_.wait();
}

void KnockWatch::take_waiting() {
  std::array<std::uint8_t, kKnockSize> packet{};
  for (int count = 0;
       count<kMaxKnocksPerTurn&& ::read(socket_.get(), packet.data(), packet.size())> 0; ++count) {
    const std::size_t tcp = (packet[0] & 0x0FU) * 4U;
    TcpEndpoint dialled{.port = static_cast<std::uint16_t>(packet[tcp + 2] << 8 | packet[tcp + 3])};
    std::memcpy(dialled.address.bytes.data(), &packet[offsetof(iphdr, daddr)], 4);
    on_knock_(dialled);
  }
}

}  // namespace exec_server::client
