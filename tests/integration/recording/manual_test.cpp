// Runs the examples of docs/testing.md.

#include <exec_server/client.h>

#include "support/file.h"
#include "tests/integration/recording/scene.h"

namespace {

const std::string server_program = exec_server::test::server_binary();
const std::string recordings = TESTS_SOURCE_DIR "/fixtures/har";

namespace client = exec_server::client;

class Orders : public testing::Test {
 protected:
  // A request that the file cannot answer makes the exit status non-zero.
  void TearDown() override { EXPECT_EQ(server.stop(), 0); }

  client::PrivateServer server{
      {.program = server_program, .arguments = {"--replay", recordings + "/faults.har"}}};
  client::Client http = server.connect();
};

TEST_F(Orders, SucceedOnTheSecondTry) {
  const client::Request order{.url = "https://api.example/orders", .method = "POST", .body = "{}"};
  EXPECT_EQ(http.fetch(order).status, 503);
  EXPECT_EQ(http.fetch(order).body, R"({"id":7})");
}

TEST(RecordReplayManual, ShowsWhatIsTested) {
  const auto read = [](const std::string& path) {
    return *exec_server::read_file(TESTS_SOURCE_DIR "/" + path, exec_server::test::MiB);
  };
  const std::string manual = read("../docs/testing.md");
  EXPECT_THAT(manual, testing::HasSubstr(read("fixtures/har/faults.har")));

  const std::string fence = "```cpp\n";
  const std::size_t start = manual.find(fence) + fence.size();
  const std::string example = manual.substr(start, manual.find("```", start) - start);
  EXPECT_THAT(example, testing::HasSubstr("TEST_F"));
  EXPECT_THAT(read("integration/recording/manual_test.cpp"), testing::HasSubstr(example));
}

}  // namespace
