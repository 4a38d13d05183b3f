#include "net/peer_watch.h"

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "net/listener.h"

namespace exec_server {
namespace {

using namespace std::chrono_literals;

// Over loopback, with the kernel's own probes and retransmissions.
class WatchedPeer : public testing::Test {
 protected:
  WatchedPeer() {
    const UniqueFd listening = listen_on(*TcpEndpoint::parse("127.0.0.1:0"));
    sockaddr_in address{.sin_family = AF_INET,
                        .sin_port = htons(local_endpoint(listening.get()).port),
                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::connect(ours.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    while (!theirs) {
      theirs.reset(::accept(listening.get(), nullptr, nullptr));
    }
  }

  void SetUp() override {
    tcp_info info{};
    socklen_t size = sizeof info;
    ASSERT_EQ(::getsockopt(ours.get(), IPPROTO_TCP, TCP_INFO, &info, &size), 0);
    if (size == sizeof(int)) GTEST_SKIP() << "qemu-user passes on only four bytes of TCP_INFO";
  }

  void fill_window() const {
    const std::string bytes(65536, 'x');
    while (::send(ours.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) > 0) {
    }
  }

  // Its kernel drops every packet from now on.
  void vanish() const {
    sock_filter drop{BPF_RET | BPF_K, 0, 0, 0};
    const sock_fprog program{1, &drop};
    ASSERT_EQ(::setsockopt(theirs.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program),
              0);
  }

  std::optional<PeerWatch::Loss> watch_for(Duration limit) {
    std::optional<PeerWatch::Loss> verdict;
    const PeerWatch watch(
        loop, ours.get(),
        [&](PeerWatch::Loss loss) {
          verdict = loss;
          loop.stop();
        },
        240ms);
    Timer end(loop, [&] { loop.stop(); });
    end.start(limit);
    loop.run();
    return verdict;
  }

  EventLoop loop;
  UniqueFd ours{::socket(AF_INET, SOCK_STREAM, 0)};
  UniqueFd theirs;
};

TEST_F(WatchedPeer, IsLostWhenOurBytesGetNoAnswer) {
  vanish();
  ASSERT_EQ(::send(ours.get(), "ping", 4, 0), 4);
  EXPECT_EQ(watch_for(30s), PeerWatch::Loss::silent);
}

TEST_F(WatchedPeer, IsKeptWhileItOnlyDoesNotReadAndLostWhenItThenVanishes) {
  fill_window();
  // By then the kernel's probes are several times our patience apart.
  EXPECT_EQ(watch_for(2s), std::nullopt);
  vanish();
  EXPECT_EQ(watch_for(60s), PeerWatch::Loss::silent);
}

TEST_F(WatchedPeer, IsLostAfterAResetThatNobodyWasWaitingFor) {
  fill_window();
  theirs.reset();
  EXPECT_EQ(watch_for(30s), PeerWatch::Loss::reset);
}

}  // namespace
}  // namespace exec_server
