#include "net/listener.h"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <vector>

#include "tests/common/sockets.h"

namespace exec_server {
namespace {

TEST(Listener, ClosingAcceptsAllWhoWaitAndRefusesTheNext) {
  EventLoop loop;
  std::vector<UniqueFd> accepted;
  Listener listener(loop, *TcpEndpoint::parse("127.0.0.1:0"),
                    [&](UniqueFd socket, bool) { accepted.push_back(std::move(socket)); });
  const std::string url = "http://127.0.0.1:" + std::to_string(listener.port());
  std::vector<test::ByteStream> waiting;
  while (waiting.size() < 100) {
    waiting.push_back(test::dial(url));
  }

  listener.close();
  EXPECT_EQ(accepted.size(), waiting.size());
  EXPECT_THROW(test::dial(url), test::Closed);
}

TEST(Listener, OneWhoDialsWhileItClosesIsRefusedAndCannotBeReset) {
  EventLoop loop;
  const UniqueFd late(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  int accepted = 0;
  Listener listener(loop, *TcpEndpoint::parse("127.0.0.1:0"), [&](UniqueFd, bool) {
    if (++accepted > 1) return;
    EXPECT_EQ(::connect(late.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), -1);
  });
  address.sin_port = htons(listener.port());
  const auto early = test::dial("http://127.0.0.1:" + std::to_string(listener.port()));

  listener.close();
  pollfd outcome{.fd = late.get(), .events = POLLOUT};
  ASSERT_EQ(::poll(&outcome, 1, 60'000), 1);
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(late.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  EXPECT_EQ(error, ECONNREFUSED);
  EXPECT_EQ(accepted, 1);
}

}  // namespace
}  // namespace exec_server
