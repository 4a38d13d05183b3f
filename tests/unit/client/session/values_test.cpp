#include <gmock/gmock.h>

#include "client/fetch/progress_bar.h"
#include "client/session/messages.h"
#include "protocol/failure.h"
#include "support/file.h"

namespace exec_server::client {
namespace {

using testing::HasSubstr;

TEST(ClientError, KnowsEveryKindOfTheProtocol) {
  for (const std::string_view name : kErrorKindNames) {
    const ErrorKind kind = Error(std::string(name), "", true, {}).kind();
    EXPECT_NE(kind, ErrorKind::unknown) << name;
    EXPECT_EQ(Error(kind, "").kind_name(), name);
  }
}

TEST(ClientError, KeepsAKindThatItDoesNotKnow) {
  Buffer text(R"({"message":"m","data":{"kind":"new","sent":false,"retryAfterMs":7}})");
  JsonReader reader;
  const Error error = read_error(**reader.parse(text));
  EXPECT_EQ(error.kind(), ErrorKind::unknown);
  EXPECT_EQ(error.kind_name(), "new");
  EXPECT_FALSE(error.sent());
  EXPECT_EQ(error.retry_after(), std::chrono::milliseconds(7));
}

TEST(ClientRequest, UsesOnlyTheExtensionsThatTheServerLists) {
  const Request request{.url = "u", .idle_timeout = std::chrono::seconds(1), .decompress = false};
  EXPECT_EQ(write_request(7, request, Delivery::streamed, {})->view(),
            R"({"id":7,"method":"http/request","params":{"requestId":"7","method":"GET",)"
            R"("url":"u","headers":[],"streamResponse":true}})");
  const ServerInfo ours{.extensions = {"decompress", "idleTimeout", "window"}};
  EXPECT_THAT(std::string(write_request(7, request, Delivery::streamed, ours)->view()),
              HasSubstr(R"("idleTimeoutMs":1000,"decompress":false,"streamResponse":true,)"
                        R"("windowBytes":1048576)"));
}

TEST(ClientRequest, MayFillTheMessageLimitButNotPassIt) {
  const Request request{.url = "u", .body = "body"};
  const std::size_t size = write_request(1, request, Delivery::buffered, {})->size();
  EXPECT_TRUE(write_request(1, request, Delivery::buffered, {.max_message_size = size}));
  EXPECT_FALSE(write_request(1, request, Delivery::buffered, {.max_message_size = size - 1}));
}

TEST(Progress, FillsTheLineAndNeverPassesIt) {
  const auto second = std::chrono::seconds(1);
  EXPECT_EQ(format_progress(kMiB, 2 * kMiB, second, 41),
            "[#####     ]  50%    1.0 MiB    1.0 MiB/s");
  EXPECT_EQ(format_progress(10, std::nullopt, second, 80), "      10 B       10 B/s");
  for (std::size_t columns = 0; columns < 100; ++columns) {
    EXPECT_LE(format_progress(5, 0, {}, columns).size(), columns);
  }
}

TEST(ClientDocs, ShowTheExampleThatIsCompiled) {
  const auto docs = read_file(TESTS_SOURCE_DIR "/../docs/clients.md", kMiB);
  const auto example = read_file(TESTS_SOURCE_DIR "/../client/example.cpp", kMiB);
  ASSERT_TRUE(docs && example);
  EXPECT_THAT(*docs, HasSubstr("```cpp\n" + *example + "```\n"));
}

}  // namespace
}  // namespace exec_server::client
