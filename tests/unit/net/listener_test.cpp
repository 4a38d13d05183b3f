#include "net/listener.h"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace exec_server
