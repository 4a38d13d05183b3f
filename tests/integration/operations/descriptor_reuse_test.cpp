// libcurl 7.88 closes a socket that never connected without calling back, and the next socket
// gets the same number.

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

TEST(DescriptorReuse, AnAbandonedConnectHarmsNeitherItsSuccessorNorItsNeighbours) {
  // The kernel ignores a connection attempt while the backlog is full.
  const Port deaf;
  deaf.listen(0);
  const ByteStream filler = dial(deaf.url());
  Scene scene;
  Exchange neighbour = scene.open_stream();
  const std::string url =
      scene.origin.on("/new", respond_with(200, "ok", {{"connection", "close"}}));

  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(failed_as(scene.client.fetch(get(deaf.url()).with("timeoutMs", 30)), "timeout"));
    EXPECT_TRUE(succeeded(scene.client.fetch(get(url)), "ok"));
  }
  neighbour.chunk("unharmed");
  neighbour.end();
  EXPECT_TRUE(succeeded(scene.client.collect(), "unharmed"));
}

}  // namespace
}  // namespace exec_server::test
