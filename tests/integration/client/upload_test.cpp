#include <exec_server/client.h>

#include <thread>

#include "tests/common/harness.h"
#include "tests/integration/client/error_of.h"

namespace exec_server::test {
namespace {

class LibraryUpload : public testing::Test {
 protected:
  static std::string body_of(client::Stream stream) {
    std::string body;
    while (const auto piece = stream.read()) {
      body += *piece;
    }
    return body;
  }

  Origin origin;
  Server server{{"--max-message-size", "1MiB"}};
  client::Client client{{.url = server.url()}};
  std::string url = origin.on("/", respond_with(201, "stored"));
  std::string large = noise(5 * MiB);
};

TEST_F(LibraryUpload, SendsMoreThanAMessageHoldsWithOrWithoutALength) {
  for (const auto length :
       {std::optional<std::uint64_t>(), std::optional<std::uint64_t>(large.size() + 2)}) {
    auto upload = client.upload({.url = url, .method = "PUT", .body = "<"}, length);
    EXPECT_TRUE(upload.write(large));
    EXPECT_TRUE(upload.write(">"));
    auto stream = upload.finish();
    EXPECT_EQ(stream.response().status, 201);
    EXPECT_EQ(body_of(std::move(stream)), "stored");
    EXPECT_TRUE(origin.last_request().body == "<" + large + ">");
    EXPECT_EQ(origin.last_request().header("content-length").has_value(), length.has_value());
  }
}

TEST_F(LibraryUpload, IsDrivenByOnWritable) {
  std::promise<client::Call> started;
  std::promise<std::optional<client::Error>> ended;
  std::string_view rest = large;
  client::StreamCallbacks callbacks;
  callbacks.on_writable = [&, call = started.get_future().share()] {
    if (rest.empty()) return call.get().end_upload();
    call.get().write(std::string(rest.substr(0, MiB)));
    rest.remove_prefix(MiB);
  };
  callbacks.on_end = [&](std::optional<client::Error> error) { ended.set_value(std::move(error)); };
  started.set_value(client.upload_async({.url = url, .method = "PUT"}, {}, callbacks));
  EXPECT_FALSE(ended.get_future().get());
  EXPECT_TRUE(origin.last_request().body == large);
}

TEST_F(LibraryUpload, ABodyOfTheWrongLengthOrOneThatIsDroppedNeverArrivesWhole) {
  for (const std::size_t length : {std::size_t{10}, large.size() - 1, large.size() + 1}) {
    auto upload = client.upload({.url = url, .method = "PUT"}, length);
    upload.write(large);
    EXPECT_NE(error_of([&] { return upload.finish(); }).kind(), client::ErrorKind::disconnected);
  }
  client.upload({.url = url, .method = "PUT"}).write(large);
  EXPECT_EQ(client.fetch({.url = url}).status, 201);
  EXPECT_EQ(origin.requests().size(), 1);
}

TEST_F(LibraryUpload, WritingStopsAtADenialWhichNamesTheFlag) {
  const Server strict({"--allow", "other.test"});
  client::Client denied({.url = strict.url()});
  auto upload = denied.upload({.url = "https://a.test/", .method = "PUT"});
  EXPECT_FALSE(upload.write(large));
  EXPECT_EQ(error_of([&] { return upload.finish(); }).allow_flag(), "--allow a.test");
}

TEST_F(LibraryUpload, AHeadKeepsItsBytes) {
  const auto odd = origin.on("/odd", send_raw("HTTP/1.1 200 Tr\xE8s\r\nx-a: \xE9\x02\r\n\r\n"));
  const auto response = client.fetch({.url = odd, .headers = {{"x-b", "\xE9"}}});
  EXPECT_EQ(response.status_text, "Tr\xE8s");
  EXPECT_EQ(response.header("x-a"), "\xE9\x02");
  EXPECT_EQ(origin.last_request().header("x-b"), "\xE9");
}

}  // namespace
}  // namespace exec_server::test
